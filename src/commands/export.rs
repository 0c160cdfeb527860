//! `skelfleet export`: skeletons as SWC files.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use futures::{StreamExt, TryStreamExt};
use job::{Skeletons, refuse_absent};
use teasar::Params;

use crate::{Result, flags::LabelFlags, say, words::count};

/// The flags of `export`.
#[derive(Debug, Args)]
pub struct Export {
    /// The skeleton folder, from skelfleet or Igneous, or a volume that points at one
    #[arg(value_name = "OUT")]
    out: String,
    /// Write DIR/ID.swc for each label, in nm
    #[arg(long, value_name = "DIR")]
    swc: PathBuf,
    #[command(flatten)]
    labels: LabelFlags,
    /// Keep only tips, forks, and a vertex every so much cable between them
    #[arg(long, value_name = "NM", default_value_t = 0.0, value_parser = parse_length)]
    spacing: f32,
    /// The widest vertex is the soma, and the root, if its radius exceeds this
    #[arg(long, value_name = "NM", default_value_t = Params::default().soma_detect, value_parser = parse_length)]
    soma_radius: f32,
    /// Replace files in DIR that differ
    #[arg(long)]
    force: bool,
}

impl Export {
    pub(super) async fn run(self) -> Result {
        let Self { spacing, soma_radius, force, swc: ref folder, .. } = self;
        if folder.to_string_lossy().contains("://") {
            anyhow::bail!("--swc must be a folder on this machine, not a URL");
        }
        let (chosen, published) = (self.labels.ids()?, Skeletons::open(&self.out).await?);
        let were_chosen = chosen.is_some();
        let mut labels = match chosen {
            Some(labels) => labels,
            None => published.labels(usize::MAX).await?.into_iter().map(|(label, _)| label).collect(),
        };
        labels.sort_unstable();
        labels.dedup();
        fs::create_dir_all(folder).map_err(|cause| unwritable(folder, &cause))?;

        let write = async |read: job::Result<(u64, Option<skeleton::Skeleton<_>>)>| {
            let (label, skeleton) = read?;
            let Some(skeleton) = skeleton else { return Ok(Some(label)) };
            let path = folder.join(format!("{label}.swc"));
            let write = move || save(&path, skeleton.to_swc(soma_radius, spacing).as_bytes(), force);
            tokio::task::spawn_blocking(write).await?.map(|()| None)
        };
        let threads = std::thread::available_parallelism().map_or(2, |cores| cores.get() + 1);
        let absent: Vec<Option<u64>> = published.read(&labels).map(write).buffered(threads).try_collect().await?;
        let absent: Vec<_> = absent.into_iter().flatten().collect();
        say!("{} in {}", count((labels.len() - absent.len()) as u64, "SWC file"), folder.display());
        if were_chosen { Ok(refuse_absent(published.location(), &absent)?) } else { Ok(()) }
    }
}

/// A file that is there may have been edited since, so it is replaced only by force.
fn save(path: &Path, text: &[u8], force: bool) -> Result {
    match fs::File::options().write(true).create_new(!force).create(true).truncate(true).open(path) {
        Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => match fs::read(path) {
            Ok(existing) if existing == text => Ok(()),
            _ => Err(anyhow::anyhow!("{} exists and differs; --force replaces it", path.display())),
        },
        opened => opened.and_then(|mut file| file.write_all(text)).map_err(|cause| unwritable(path, &cause)),
    }
}

pub(super) fn unwritable(path: &Path, cause: &io::Error) -> anyhow::Error {
    anyhow::anyhow!("cannot write {}: {cause}", path.display())
}

fn parse_length(text: &str) -> Result<f32, &'static str> {
    text.parse().ok().filter(|length| *length >= 0.0).ok_or("expected a length in nm, 0 or more")
}
