use futures::future::try_join_all;
use skelfleet_store::{Entry, ErrorKind, Extent, Location, Store};

async fn conforms(root: Store) {
    let store = root.child("a folder/100% ünicode").unwrap();
    assert!(store.get("absent").await.unwrap().is_none() && store.head("absent").await.unwrap().is_none());
    assert!(store.get_range("absent", 0..4).await.unwrap().is_none() && store.list("").await.unwrap().is_empty());

    let won = try_join_all((0..8u8).map(|writer| store.create("in/race", vec![writer; 100]))).await.unwrap();
    assert_eq!(won.iter().filter(|&&won| won).count(), 1);
    assert!(won[usize::from(store.get("in/race").await.unwrap().unwrap()[0])]);

    store.put("digits", "old").await.unwrap();
    store.put("digits", "0123456789").await.unwrap();
    assert_eq!(store.get_range("digits", 2..5).await.unwrap().unwrap(), "234");
    assert_eq!(store.get_tail("digits", 3).await.unwrap().unwrap().bytes, "789");
    assert_eq!(store.get_slice("digits", 8..99).await.unwrap().unwrap().object_size, 10);
    for past_the_end in [8..11, 10..11] {
        assert_eq!(store.get_range("digits", past_the_end).await.unwrap_err().kind(), ErrorKind::Permanent);
    }
    let entries = [("digits", 10), ("in/race", 100)].map(|(key, size)| Entry { key: key.into(), size });
    assert_eq!(store.list("").await.unwrap(), entries);
    assert_eq!(store.list_folder("").await.unwrap().folders, ["in"]);
    assert_eq!(Store::open(store.location()).await.unwrap().head("digits").await.unwrap(), Some(10));

    let scratch = tempfile::tempdir().unwrap();
    let (large, [up, down]) = (b"0123456789a".repeat(1_600_000), ["up", "down"].map(|name| scratch.path().join(name)));
    std::fs::write(&up, &large).unwrap();
    let counted = store.counted_apart();
    counted.upload("large", &up).await.unwrap();
    assert!(counted.download("large", &down).await.unwrap() && std::fs::read(&down).unwrap() == large);
    let counts = counted.counts();
    assert_eq!((counts.puts, counts.gets, counts.bytes_read, counts.bytes_written), (4, 1, 17_600_000, 17_600_000));
    assert!(root.counts().puts > 4);

    let extents = [5_000_000..5_000_003, 0..2, 1..4].map(|range| Extent { key: "large".into(), range });
    let requests = store.join_extents(extents.into_iter().enumerate().collect());
    let answers = try_join_all(requests.into_iter().map(|request| store.get_joined(request))).await.unwrap();
    assert_eq!(answers, [vec![(1, "01".into()), (2, "123".into())], vec![(0, "567".into())]]);

    store.delete(["digits", "absent", "in/race", "large"]).await.unwrap();
    assert!(root.list("").await.unwrap().is_empty());
}

#[tokio::test]
async fn memory_conforms() {
    conforms(Store::in_memory()).await;
}

#[tokio::test]
async fn a_folder_conforms_and_hides_what_a_killed_writer_left() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("info#1"), "half").unwrap();
    let store = Store::open(&Location::from_path(&folder).unwrap()).await.unwrap();
    conforms(store.clone()).await;
    assert!(store.create("info", "whole").await.unwrap());
    assert!(!store.put("info/below", "").await.unwrap_err().is_transient());
}

#[tokio::test]
#[ignore = "needs the stand-in for S3 that .ci/inputs starts"]
async fn s3_conforms() {
    assert!(std::env::var("AWS_ENDPOINT_URL").is_ok_and(|url| url.starts_with("http://127.0.0.1:")));
    conforms(Store::open(&"s3://inputs/conformance".parse().unwrap()).await.unwrap()).await;
    let misspelt = Store::open(&"s3://no-such-bucket".parse().unwrap()).await.unwrap();
    assert_eq!(misspelt.get("info").await.unwrap_err().kind(), ErrorKind::NotFound);
}
