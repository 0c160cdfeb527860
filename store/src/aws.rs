//! Amazon S3 and its clones, with credentials from wherever the AWS command line would find them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use aws_config::{BehaviorVersion, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider, error::CredentialsError};
use aws_smithy_http_client::tls::{Provider, rustls_provider::CryptoMode};
use aws_smithy_http_client::{Connector, proxy::ProxyConfig};
use aws_smithy_runtime_api::client::http::{SharedHttpConnector, http_client_fn};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey, AwsCredential};
use object_store::client::{HttpClient, HttpConnector, HttpRequestBody};
use tokio::sync::Mutex;

use crate::error::Refusal;
use crate::transport::{self, Transport};
use crate::{Error, ErrorKind, Location, Result};

/// Credentials are renewed this long before they expire.
const RENEWAL_MARGIN: Duration = Duration::from_secs(300);

/// The standard AWS settings (environment, profiles, `aws login`, SSO, container and instance roles), for any AWS client.
pub async fn config() -> SdkConfig {
    // The SDK's usual way to make a client takes no proxy. Each has its own connections, so they are kept.
    let made = parking_lot::Mutex::new(HashMap::new());
    let client = http_client_fn(move |settings, runtime| {
        let connect = || {
            let mut builder = Connector::builder().connector_settings(settings.clone());
            builder.set_sleep_impl(runtime.sleep_impl());
            let builder = builder.proxy_config(ProxyConfig::from_env());
            SharedHttpConnector::new(builder.tls_provider(Provider::Rustls(CryptoMode::Ring)).build())
        };
        made.lock().entry((settings.connect_timeout(), settings.read_timeout())).or_insert_with(connect).clone()
    });
    aws_config::defaults(BehaviorVersion::latest()).http_client(client).load().await
}

/// The bucket, and the region that its requests are signed for, unless they go unsigned.
pub(crate) async fn bucket(location: &Location) -> Result<(AmazonS3, Option<String>)> {
    let config = config().await;
    let mut builder = AmazonS3Builder::from_env().with_bucket_name(&location.host);
    let mut region = config.region().map_or("us-east-1", AsRef::as_ref).to_owned();
    if let Some(endpoint) = config.endpoint_url() {
        builder = builder.with_endpoint(endpoint);
    }
    if [AmazonS3ConfigKey::Endpoint, AmazonS3ConfigKey::S3Endpoint]
        .iter()
        .all(|key| builder.get_config_value(key).is_none())
    {
        region = region_of(&format!("https://s3.{region}.amazonaws.com/{}", location.host)).await.unwrap_or(region);
    }
    let is_unsigned = builder.get_config_value(&AmazonS3ConfigKey::SkipSignature).is_some_and(|value| value != "false");
    if let Some(provider) = config.credentials_provider().filter(|_| !is_unsigned) {
        builder = match provider.provide_credentials().await {
            Ok(first) => builder.with_credentials(Arc::new(Renewing { provider, current: Mutex::new(first) })),
            Err(CredentialsError::CredentialsNotLoaded(_)) => builder.with_skip_signature(true),
            Err(cause) => {
                let Refusal { kind, text } = refusal(&cause);
                return Err(Error::new(kind, "open", location, text));
            }
        };
    }
    let is_signed = builder.get_config_value(&AmazonS3ConfigKey::SkipSignature).is_none_or(|value| value == "false");
    let builder = builder.with_region(&region).with_http_connector(Transport).with_retry(transport::retries());
    Ok((builder.build().map_err(Error::misconfigured(location))?, is_signed.then_some(region)))
}

/// Any region tells anyone where a bucket is, even as it turns the request down.
pub async fn region_of(bucket_url: &str) -> Option<String> {
    let request = http::Request::head(bucket_url).body(HttpRequestBody::empty()).ok()?;
    let response = client().ok()?.execute(request).await.ok()?;
    Some(response.headers().get("x-amz-bucket-region")?.to_str().ok()?.into())
}

/// An HTTP client for small calls. It does not retry.
pub fn client() -> object_store::Result<HttpClient> {
    let options = transport::prepared(&Default::default()).with_timeout(Duration::from_secs(10));
    object_store::client::ReqwestConnector::default().connect(&options)
}

fn refusal(error: &CredentialsError) -> Refusal {
    let is_settled = matches!(error, CredentialsError::InvalidConfiguration(_));
    let chain = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    let text = format!("no AWS credentials: {}", chain.last().unwrap_or(error));
    Refusal { kind: if is_settled { ErrorKind::Denied } else { ErrorKind::Transient }, text }
}

#[derive(Debug)]
struct Renewing {
    provider: SharedCredentialsProvider,
    current: Mutex<Credentials>,
}

#[async_trait::async_trait]
impl object_store::CredentialProvider for Renewing {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let mut current = self.current.lock().await;
        if current.expiry().is_some_and(|expiry| expiry < SystemTime::now() + RENEWAL_MARGIN) {
            let failed = |cause| object_store::Error::Generic { store: "S3", source: Box::new(refusal(&cause)) };
            *current = self.provider.provide_credentials().await.map_err(failed)?;
        }
        Ok(Arc::new(AwsCredential {
            key_id: current.access_key_id().into(),
            secret_key: current.secret_access_key().into(),
            token: current.session_token().map(Into::into),
        }))
    }
}
