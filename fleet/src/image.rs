//! Whether ECS will be able to pull the workers' image.

use http::{StatusCode, header};
use serde_json::json;
use url::Url;

use crate::api::{Cause, failed, json_reply};
use crate::{Aws, Error, Fleet, Result, Target};

const MANIFESTS: &str = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json";

/// An image's registry, its repository there, and its tag or digest.
fn split(image: &str) -> (&str, String, &str) {
    let (host, rest) = match image.split_once('/') {
        Some((host, rest)) if host.contains(['.', ':']) && host != "docker.io" => (host, rest),
        _ => ("registry-1.docker.io", image.trim_start_matches("docker.io/")),
    };
    let (name, digest) = rest.split_once('@').map_or((rest, None), |(name, digest)| (name, Some(digest)));
    let (repository, tag) = name.split_once(':').unwrap_or((name, "latest"));
    let owner = if host == "registry-1.docker.io" && !repository.contains('/') { "library/" } else { "" };
    (host, format!("{owner}{repository}"), digest.unwrap_or(tag))
}

impl Fleet {
    /// The workers' image, if the fleet names one. [`Error::Unfit`] says that it cannot be pulled, and what to do.
    pub async fn check_image(&self, aws: &Aws) -> Result<Option<&str>> {
        let Target::Fargate { image: Some(image), .. } = &self.target else { return Ok(None) };
        let (host, repository, version) = split(image);
        let problem = if let [account, "dkr", "ecr", region, ..] = host.split('.').collect::<Vec<_>>()[..] {
            let id =
                if version.contains(':') { json!({ "imageDigest": version }) } else { json!({ "imageTag": version }) };
            let asked = json!({ "registryId": account, "repositoryName": repository, "imageIds": [id] });
            match aws.in_region(region).ecr("DescribeImages", asked).await {
                Err(Error::Call { cause, .. }) if cause.contains("NotFoundException") => {
                    "has not been pushed; run the `push_command` that Terraform printed"
                }
                found => return found.map(|_| Some(&**image)),
            }
        } else if is_public(host, &repository, version).await.map_err(failed("asking the image's registry"))? {
            return Ok(Some(image));
        } else {
            "does not exist or is not public, and ECS signs in only to ECR; copy it there, and set the module's `image`"
        };
        Err(Error::Unfit(format!("no worker can start, since the image {image} {problem}")))
    }
}

/// Asks as anyone may, with the token that a registry gives to anyone.
async fn is_public(host: &str, repository: &str, version: &str) -> Result<bool, Cause> {
    let manifest = || {
        let url = format!("https://{host}/v2/{repository}/manifests/{version}");
        http::Request::head(url).header(header::ACCEPT, MANIFESTS)
    };
    let mut reply = json_reply(manifest().body(String::new().into())?).await?;
    let challenge = reply.headers().get(header::WWW_AUTHENTICATE).and_then(|it| it.to_str().ok()).unwrap_or_default();
    let field = |name: &str| challenge.split_once(&format!("{name}=\""))?.1.split('"').next();
    if let Some(realm) = field("realm").filter(|realm| realm.starts_with("https://")) {
        let scope = format!("repository:{repository}:pull");
        let url = Url::parse_with_params(realm, [("service", field("service").unwrap_or(host)), ("scope", &scope)])?;
        let token = json_reply(http::Request::get(url.as_str()).body(String::new().into())?).await?.into_body();
        let token =
            format!("Bearer {}", token["token"].as_str().or(token["access_token"].as_str()).unwrap_or_default());
        reply = json_reply(manifest().header(header::AUTHORIZATION, token).body(String::new().into())?).await?;
    }
    match reply.status() {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::NOT_FOUND => Ok(false),
        status => status.is_success().then_some(true).ok_or(status.to_string().into()),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_image_is_named_as_docker_names_it() {
        for (image, host, repository, version) in [
            ("skelfleet", "registry-1.docker.io", "library/skelfleet", "latest"),
            ("docker.io/lab/skelfleet:1", "registry-1.docker.io", "lab/skelfleet", "1"),
            ("lab.example:5000/a/b:1@sha256:ab", "lab.example:5000", "a/b", "sha256:ab"),
        ] {
            assert_eq!(super::split(image), (host, repository.into(), version));
        }
    }
}
