//! Finds the object store behind a location.

use std::env;
use std::sync::Arc;

use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::http::HttpBuilder;
use object_store::{ObjectStore, local::LocalFileSystem, path::Path};
use parking_lot::Mutex;

use crate::location::Scheme;
use crate::transport::{self, Transport};
use crate::{Error, ErrorKind, Location, Result, aws};

static MOUNTED: Mutex<Vec<Arc<dyn ObjectStore>>> = Mutex::new(Vec::new());

pub(crate) fn mount(objects: Arc<dyn ObjectStore>) -> Location {
    let mut mounted = MOUNTED.lock();
    mounted.push(objects);
    Location { scheme: Scheme::Memory, host: (mounted.len() - 1).to_string(), path: String::new() }
}

pub(crate) async fn connect(location: &Location, may_sign_in: bool) -> Result<(Arc<dyn ObjectStore>, Path)> {
    let prefix = Path::parse(&location.path).map_err(|error| Error::from_store("use", location, &error.into()))?;
    let objects: Arc<dyn ObjectStore> = match location.scheme {
        // A task counts as done once its output exists, so a crash must not leave a name without its bytes.
        Scheme::File => Arc::new(LocalFileSystem::new().with_fsync(true)),
        Scheme::Memory => {
            let mounted = MOUNTED.lock();
            let found = location.host.parse().ok().and_then(|number: usize| mounted.get(number).cloned());
            found.ok_or_else(|| Error::new(ErrorKind::NotFound, "open", location, "it is not in this process"))?
        }
        Scheme::S3 => Arc::new(aws::bucket(location).await?.0),
        Scheme::Google => {
            let (builder, is_signed) = google(location);
            let builder = builder.with_skip_signature(!(is_signed && may_sign_in));
            Arc::new(builder.build().map_err(Error::misconfigured(location))?)
        }
        Scheme::Azure => Arc::new(azure(location).build().map_err(Error::misconfigured(location))?),
        Scheme::Http | Scheme::Https => {
            let builder = HttpBuilder::new().with_url(format!("{}://{}", location.scheme(), location.host));
            let builder = builder.with_http_connector(Transport).with_retry(transport::retries());
            Arc::new(builder.build().map_err(Error::misconfigured(location))?)
        }
    };
    Ok((objects, prefix))
}

/// Also says whether there are credentials to be had. Without them requests go unsigned, as public buckets allow.
pub(crate) fn google(location: &Location) -> (GoogleCloudStorageBuilder, bool) {
    use GoogleConfigKey::{ApplicationCredentials, ServiceAccount, ServiceAccountKey};
    let mut builder = GoogleCloudStorageBuilder::from_env().with_bucket_name(&location.host);
    let gcloud_login = env::home_dir().map(|home| home.join(".config/gcloud/application_default_credentials.json"));
    let has_key = [ApplicationCredentials, ServiceAccount, ServiceAccountKey]
        .iter()
        .any(|key| builder.get_config_value(key).is_some())
        || gcloud_login.is_some_and(|file| file.exists());
    let is_on_google =
        ["GCE_METADATA_HOST", "K_SERVICE", "CLOUD_RUN_JOB"].iter().any(|name| env::var_os(name).is_some())
            || std::fs::read_to_string("/sys/class/dmi/id/product_name").is_ok_and(|name| name.starts_with("Google"));
    let emulator = env::var("STORAGE_EMULATOR_HOST");
    if let Ok(emulator) = &emulator {
        builder = builder.with_base_url(emulator.trim_end_matches('/'));
    }
    let is_signed = emulator.is_err() && (has_key || is_on_google);
    (builder.with_http_connector(Transport).with_retry(transport::retries()), is_signed)
}

/// Signs requests only if the environment names a way to.
fn azure(location: &Location) -> MicrosoftAzureBuilder {
    use AzureConfigKey::{AccessKey, ClientId, CredentialType, MsiEndpoint, SasKey, Token, UseAzureCli, UseEmulator};
    let mut builder = MicrosoftAzureBuilder::from_env().with_container_name(&location.host);
    let is_set = |key| builder.get_config_value(key).is_some_and(|value| value != "false");
    if ![AccessKey, ClientId, CredentialType, MsiEndpoint, SasKey, Token, UseAzureCli, UseEmulator].iter().any(is_set) {
        builder = builder.with_skip_signature(true);
    }
    builder.with_http_connector(Transport).with_retry(transport::retries())
}
