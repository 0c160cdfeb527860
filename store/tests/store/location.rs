use skelfleet_store::Location;

#[test]
fn spellings_of_one_place_are_equal_and_survive_printing() {
    let here = std::env::current_dir().unwrap().display().to_string();
    for (text, printed) in [
        ("/no/such/../folder/", "/no/folder"),
        ("file:///no/my%20folder", "/no/my folder"),
        ("/no/100%20 #1?", "/no/100%20 #1?"),
        ("./out", &format!("{here}/out")),
        ("file://./out", &format!("{here}/out")),
        ("S3://bucket//a/./b%20c/", "s3://bucket/a/b%20c"),
        ("gs://bucket/", "gs://bucket"),
        ("https://Example.org:443/a b/%25#fragment", "https://example.org/a%20b/%25"),
    ] {
        let location = Location::parse(text).unwrap();
        assert_eq!(location.to_string(), printed);
        assert_eq!(Location::parse(printed).unwrap(), location);
    }
}

#[test]
fn a_url_with_a_secret_is_refused_without_repeating_it() {
    for text in [
        "https://me:hunter2@example.org/a",
        "https://example.org/a?sig=hunter2",
        "s3://key:hunter2@bucket/a",
        "s3://key:hun/ter2@bucket/a",
        "az://container/a?sig=hunter2",
        "ftp://me:hunter2@example.org",
    ] {
        let error = Location::parse(text).unwrap_err().to_string();
        assert!(!error.contains("hun"), "{error}");
    }
}

#[test]
fn only_whole_names_make_a_parent() {
    let [folder, within, beside] =
        ["s3://b/out", "s3://b/out/a/b", "s3://b/outer"].map(|text| Location::parse(text).unwrap());
    assert_eq!((within.relative_to(&folder), beside.relative_to(&folder)), (Some("a/b"), None));
}
