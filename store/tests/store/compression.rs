use skelfleet_store::Compression;
use skelfleet_store::compression::{Error, brotli, gzip};

#[test]
fn output_is_bounded_and_damage_is_noticed() {
    let plain = b"skeleton".repeat(5000);
    for (compression, packed) in [
        (Compression::Gzip, gzip(&plain, 6)),
        (Compression::Brotli, brotli(&plain, 5)),
        (Compression::Zstd, zstd::encode_all(&plain[..], 3).unwrap()),
    ] {
        let decompress = |bytes: &[u8], limit| compression.decompress(&bytes.to_vec().into(), limit);
        assert_eq!(decompress(&packed, plain.len()).unwrap(), plain);
        assert_eq!(decompress(&packed, plain.len() - 1), Err(Error::TooLarge(plain.len() - 1)));
        for length in 0..packed.len() {
            assert!(decompress(&packed[..length], plain.len()).is_err(), "{compression:?}, {length} bytes");
        }
    }
}
