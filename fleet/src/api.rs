//! A few JSON calls, signed here: the SDK's crate for ECS alone takes minutes to compile.

use std::time::SystemTime;

use aws_config::SdkConfig;
use aws_credential_types::{Credentials, provider::ProvideCredentials};
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use queue::SqsQueue;
use serde_json::{Value, json};
use store::object_store::client::HttpRequest;

use crate::{Error, Quota, Result};

pub(crate) type Cause = Box<dyn std::error::Error + Send + Sync>;

/// An account, in the region of one queue.
pub struct Aws {
    config: SdkConfig,
    region: String,
}

impl Aws {
    /// The account of `config`, in the queue's region.
    pub fn beside(queue: &SqsQueue, config: SdkConfig) -> Self {
        Self { region: queue.client().config().region().map(ToString::to_string).unwrap_or_default(), config }
    }

    pub(crate) fn in_region(&self, region: &str) -> Self {
        Self { config: self.config.clone(), region: region.into() }
    }

    /// The region.
    pub fn region(&self) -> &str {
        &self.region
    }

    /// Finds the credentials that calls are signed with.
    pub async fn credentials(config: &SdkConfig) -> Result<Credentials> {
        let provider = config.credentials_provider().ok_or(Error::Credentials("none are configured".into()))?;
        provider.provide_credentials().await.map_err(|error| Error::Credentials(root_cause(&error)))
    }

    /// Where a bucket is, if S3 will say.
    pub async fn region_of_bucket(&self, bucket: &str) -> Option<String> {
        store::aws::region_of(&format!("{}/{bucket}", self.endpoint("s3", "S3"))).await
    }

    /// The account's limit.
    pub async fn allowed(&self, quota: &Quota) -> Result<u64> {
        let (action, body) = ("GetServiceQuota", json!({ "ServiceCode": quota.service, "QuotaCode": quota.code }));
        let reply = self.call(["servicequotas", "SERVICE_QUOTAS", "ServiceQuotasV20190624"], action, body).await?;
        let value = reply["Quota"]["Value"].as_f64().map(|value| value as u64);
        value.ok_or(Error::Call { action, cause: "its answer holds no value".into() })
    }

    pub(crate) async fn ecs(&self, action: &'static str, body: Value) -> Result<Value> {
        self.call(["ecs", "ECS", "AmazonEC2ContainerServiceV20141113"], action, body).await
    }

    pub(crate) async fn ecr(&self, action: &'static str, body: Value) -> Result<Value> {
        self.call(["api.ecr", "ECR", "AmazonEC2ContainerRegistry_V20150921"], action, body).await
    }

    fn endpoint(&self, host: &str, variable: &str) -> String {
        let given = std::env::var(format!("AWS_ENDPOINT_URL_{variable}")).ok();
        let domain = if self.region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
        let usual = format!("https://{host}.{}.{domain}", self.region);
        given.as_deref().or(self.config.endpoint_url()).unwrap_or(&usual).trim_end_matches('/').into()
    }

    /// A service goes by three names: in its host and signatures, in the environment, and in its actions.
    async fn call(&self, [name, variable, prefix]: [&str; 3], action: &'static str, body: Value) -> Result<Value> {
        let identity = Self::credentials(&self.config).await?.into();
        let send = async {
            let (url, target) = (self.endpoint(name, variable) + "/", format!("{prefix}.{action}"));
            let (headers, body) =
                ([("content-type", "application/x-amz-json-1.1"), ("x-amz-target", &target)], body.to_string());
            let params = SigningParams::builder().identity(&identity).region(&self.region);
            let params = params.name(name.trim_start_matches("api."));
            let params = params.time(SystemTime::now()).settings(SigningSettings::default()).build()?;
            let signable =
                SignableRequest::new("POST", &url, headers.into_iter(), SignableBody::Bytes(body.as_bytes()));
            let signature = sign(signable?, &params.into())?.into_parts().0;

            let request = http::Request::post(&url);
            let request = headers.into_iter().fold(request, |request, (name, value)| request.header(name, value));
            let mut request = request.body(body.into())?;
            signature.apply_to_request_http1x(&mut request);
            let (head, reply) = json_reply(request).await?.into_parts();
            if head.status.is_success() {
                return Ok(reply);
            }
            // After its first line, a signature error quotes the request, session token included.
            let said = ["__type", "message", "Message"].iter().filter_map(|key| reply[key].as_str()?.lines().next());
            Err::<_, Cause>(format!("HTTP {} {}", head.status.as_u16(), said.collect::<Vec<_>>().join(": ")).into())
        };
        send.await.map_err(failed(action))
    }
}

/// Sends a request once. A body that is not JSON becomes null.
pub(crate) async fn json_reply(request: HttpRequest) -> Result<http::Response<Value>, Cause> {
    let (head, body) = store::aws::client()?.execute(request).await?.into_parts();
    Ok(http::Response::from_parts(head, serde_json::from_slice(&body.bytes().await?).unwrap_or_default()))
}

pub(crate) fn failed(action: &'static str) -> impl Fn(Cause) -> Error {
    move |cause| Error::Call { action, cause: root_cause(&*cause) }
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
