//! A file that appears only once it is whole, and replaces another only by force.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::{Error, Result};

pub fn unwritable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Refused(format!("cannot write {}: {cause}", path.display()))
}

fn exists(path: &Path, problem: &str) -> Error {
    Error::Refused(format!("{} exists{problem}; --force replaces it", path.display()))
}

pub fn refuse_url(flag: &'static str, path: &Path) -> Result {
    let is_url = path.to_string_lossy().contains("://");
    if is_url { Err(Error::Flag(flag, "must be on this machine, not a URL".into())) } else { Ok(()) }
}

pub struct NewFile {
    path: PathBuf,
    partial: NamedTempFile,
    force: bool,
}

impl NewFile {
    /// Also gives a handle to write to.
    pub fn create(flag: &'static str, path: &Path, force: bool) -> Result<(Self, File)> {
        refuse_url(flag, path)?;
        if path.exists() && !force {
            return Err(exists(path, ""));
        }
        let (folder, mut builder) =
            (path.parent().filter(|it| it != &Path::new("")).unwrap_or(Path::new(".")), tempfile::Builder::new());
        // As for any new file, the user's umask decides.
        let partial = builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666)).tempfile_in(folder);
        let (file, partial) = partial.and_then(|it| Ok((it.reopen()?, it))).map_err(|cause| unwritable(path, cause))?;
        Ok((Self { path: path.into(), partial, force }, file))
    }

    /// Where it lies until it is whole.
    pub fn partial_path(&self) -> &Path {
        self.partial.path()
    }

    pub fn finish(self) -> Result {
        let Self { path, partial, force } = self;
        if force { partial.persist(&path) } else { partial.persist_noclobber(&path) }
            .map(drop)
            .map_err(|cause| unwritable(&path, cause.error))
    }
}

/// Writes one of many small files. One that is there may have been edited since, so it must be the same.
pub fn save(path: &Path, text: &[u8], force: bool) -> Result {
    match File::options().write(true).create_new(!force).create(true).truncate(true).open(path) {
        Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => match fs::read(path) {
            Ok(existing) if existing == text => Ok(()),
            _ => Err(exists(path, " and differs")),
        },
        opened => opened.and_then(|mut file| file.write_all(text)).map_err(|cause| unwritable(path, cause)),
    }
}
