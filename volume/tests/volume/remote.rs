//! Every form reads the same from any kind of server.

use std::path::Path;

use skelfleet_volume::{GlobalBox, Source, Volume};
use store::{ErrorKind, Location, Store};

use crate::common::{assert_says, read_all, source_of, truth};
use crate::fixtures::{cases, forms};
use crate::server::{Manner, Server};

async fn check_forms(folder: &Path, served: &Location, is_wanted: impl Fn(&str) -> bool) {
    for case in cases(folder).iter().filter(|case| is_wanted(&case.path)) {
        let labels = read_all(&source_of(served, case)).await.unwrap_or_else(|error| panic!("{error}"));
        assert!(labels == truth(folder, case, GlobalBox::new([0; 3], case.shape)), "{}", case.path);
    }
}

/// Chunks by suffix or by header, ranges from either end, and whole files.
fn is_typical(form: &str) -> bool {
    [
        "raw-zstd",
        "cseg-gzip",
        "cseg-brotli",
        "sharded-murmur",
        "v3-sharded.zarr",
        "pyramid.n5",
        "c.npy",
        "markov.ckl.gz",
        "detached.nhdr",
    ]
    .contains(&form)
}

#[tokio::test]
async fn web_servers_need_neither_ranges_nor_lengths() {
    let folder = forms();
    for (ignores_ranges, omits_length, zips) in
        [(false, false, false), (true, false, true), (false, true, true), (true, true, false)]
    {
        let server =
            Server::start(folder.path(), Manner { ignores_ranges, omits_length, zips, ..Manner::default() }).await;
        check_forms(folder.path(), &server.location, is_typical).await;
    }
}

#[tokio::test]
async fn an_answer_of_503_is_tried_again() {
    let folder = forms();
    let server = Server::start(folder.path(), Manner { outages: 2, is_bucket: true, ..Manner::default() }).await;
    check_forms(folder.path(), &server.location, |form| form == "cseg-gzip").await;
    assert_eq!(server.requests.lock().unwrap().iter().filter(|head| head.contains("/0-32_0-32_0-16 ")).count(), 3);
}

#[tokio::test]
async fn a_refused_chunk_is_never_taken_for_an_absent_one() {
    let folder = forms();
    let server = Server::start(folder.path(), Manner { hides_absence: true, ..Manner::default() }).await;
    check_forms(folder.path(), &server.location, |form| ["cseg-brotli", "v3-sharded.zarr"].contains(&form)).await;
    std::fs::remove_file(folder.path().join("cseg-brotli/16_16_40/0-32_0-32_0-16.br")).unwrap();
    assert_says(
        read_all(&Source::new(server.location.join("cseg-brotli"))).await,
        "0-32_0-32_0-16: the server answers 403",
    );
    assert_says(Volume::open(&Source::new(server.location.join("nothing"))).await, "403");
}

#[tokio::test]
async fn a_web_server_is_never_written_to() {
    let server = Server::start(forms().path(), Manner::default()).await;
    let store = Store::open(&server.location).await.unwrap();
    assert_eq!(store.put("info", "").await.unwrap_err().kind(), ErrorKind::Denied);
    assert!(server.requests.lock().unwrap().is_empty());
}

/// The clouds' clients are pointed at the stand-in by the environment, so they run in a process of their own.
#[tokio::test(flavor = "multi_thread")]
async fn public_buckets_need_no_credentials() {
    let folder = forms();
    let (root, bucket) = (folder.path().parent().unwrap(), folder.path().file_name().unwrap());
    for scheme in ["s3", "gs", "az"] {
        let is_google = scheme == "gs";
        let manner = Manner { is_bucket: true, unzips: is_google, omits_length: is_google, ..Manner::default() };
        let server = Server::start(root, manner).await;
        let endpoints = ["AWS_ENDPOINT_URL", "STORAGE_EMULATOR_HOST", "AZURE_STORAGE_ENDPOINT"];
        let child = tokio::process::Command::new(std::env::current_exe().unwrap())
            .args(["--exact", "remote::read_the_bucket", "--include-ignored"])
            .env_clear()
            .envs(endpoints.map(|name| (name, server.location.to_string())))
            .envs([
                ("AWS_EC2_METADATA_DISABLED", "true"),
                ("AWS_REGION", "us-east-1"),
                ("AZURE_STORAGE_ACCOUNT_NAME", "lab"),
            ])
            .envs([("HOME", folder.path()), ("FOLDER", folder.path())])
            .env("BUCKET", format!("{scheme}://{}", bucket.display()))
            .output();
        let output = child.await.unwrap();
        assert!(output.status.success(), "{scheme}: {}", String::from_utf8_lossy(&output.stdout));
        let requests = server.requests.lock().unwrap();
        assert!(requests.len() > 50 && requests.iter().all(|head| !head.contains("authorization")), "{scheme}");
        assert!(
            requests
                .iter()
                .filter(|head| head.contains("32 ") || head.contains("16 "))
                .all(|head| head.contains("accept-encoding: gzip"))
        );
    }
}

#[tokio::test]
#[ignore = "a part of public_buckets_need_no_credentials"]
async fn read_the_bucket() {
    let [folder, bucket] = ["FOLDER", "BUCKET"].map(|name| std::env::var(name).unwrap());
    check_forms(Path::new(&folder), &Location::parse(&bucket).unwrap(), is_typical).await;
}
