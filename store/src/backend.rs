//! Finds the object store behind a location.

use std::sync::{Arc, Mutex, PoisonError};

use object_store::{ObjectStore, local::LocalFileSystem, path::Path};

use crate::location::Scheme;
use crate::{Error, ErrorKind, Location, Result};

static MOUNTED: Mutex<Vec<Arc<dyn ObjectStore>>> = Mutex::new(Vec::new());

pub(crate) fn mount(objects: Arc<dyn ObjectStore>) -> Location {
    let mut mounted = MOUNTED.lock().unwrap_or_else(PoisonError::into_inner);
    mounted.push(objects);
    Location { scheme: Scheme::Memory, host: (mounted.len() - 1).to_string(), path: String::new() }
}

pub(crate) async fn connect(location: &Location) -> Result<(Arc<dyn ObjectStore>, Path)> {
    let prefix = Path::parse(&location.path).map_err(|error| Error::from_store("use", location, &error.into()))?;
    let objects: Arc<dyn ObjectStore> = match location.scheme {
        // A task counts as done once its output exists, so a crash must not leave a name without its bytes.
        Scheme::File => Arc::new(LocalFileSystem::new().with_fsync(true)),
        Scheme::Memory => {
            let mounted = MOUNTED.lock().unwrap_or_else(PoisonError::into_inner);
            let found = location.host.parse().ok().and_then(|number: usize| mounted.get(number).cloned());
            found.ok_or_else(|| Error::new(ErrorKind::NotFound, "open", location, "it is not in this process"))?
        }
        _ => return Err(Error::new(ErrorKind::Permanent, "open", location, "only local paths are supported")),
    };
    Ok((objects, prefix))
}
