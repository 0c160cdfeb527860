//! Finds the token for one server, and for no other.

use std::{env, path::PathBuf};

use super::GraphUrl;

const TOKEN: &str = "SKELFLEET_GRAPHENE_TOKEN";
const HOST: &str = "SKELFLEET_GRAPHENE_HOST";

/// Who chose the server, which decides whether it may get a token that names no host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NamedBy {
    /// The user, in a URL or by naming a job.
    User,
    /// A message on a queue, which anyone who may send to it could have written.
    Queue,
}

/// The token, or why none is sent.
pub(super) fn find(url: &GraphUrl, named_by: NamedBy) -> Result<String, String> {
    let variable = |name| env::var(name).ok().filter(|value| !value.trim().is_empty());
    let home = variable("CLOUD_VOLUME_DIR").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cloudvolume")));
    let folder = home.unwrap_or_default().join("secrets");
    let in_file = |name: &str| {
        let path = folder.join(name);
        let json = serde_json::from_slice::<serde_json::Value>(&std::fs::read(&path).ok()?).unwrap_or_default();
        Some(json["token"].as_str().map(String::from).ok_or_else(|| format!("{} holds no token", path.display())))
    };
    let (host, own_file) = (url.host(), format!("{}-cave-secret.json", url.host()));
    let is_trusted = variable(HOST).map_or(named_by == NamedBy::User, |named| named.trim().eq_ignore_ascii_case(host));
    let if_trusted = |token: Option<_>| token.filter(|_| is_trusted);
    let token = (if_trusted(variable(TOKEN).map(Ok)).or_else(|| in_file(&own_file)))
        .or_else(|| if_trusted(in_file("cave-secret.json").or_else(|| in_file("chunkedgraph-secret.json"))));
    match token {
        _ if !url.is_safe_for_a_token() => Err("a token is never sent without TLS, so use https".into()),
        Some(token) => token.map(|token| token.trim().into()),
        None if is_trusted => {
            Err(format!("there is no token; set {TOKEN}, or save it in {}", folder.join(own_file).display()))
        }
        None => Err(format!("no token here is meant for this host; if one is, set {HOST}={host}")),
    }
}
