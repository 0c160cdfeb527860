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

#[test]
fn the_start_of_a_zstd_frame_is_read_alone_unless_that_would_hide_damage() {
    let plain: Vec<u8> = (0..1_000_000_u32).map(|at| (at / 7 % 251) as u8).collect();
    let start = |frame: &[u8]| {
        let mut buffer = Vec::new();
        Compression::Zstd.decompress_start(frame, plain.len(), 1000, &mut buffer).map(<[u8]>::to_vec)
    };
    let mut compressor = zstd::bulk::Compressor::new(1).unwrap();
    let frame = compressor.compress(&plain).unwrap();
    let read = start(&frame).unwrap();
    assert!(read.len() == plain.len() && read[..1000] == plain[..1000] && read != plain);
    assert!(start(&frame[..frame.len() - 1]).is_err());

    compressor.include_checksum(true).unwrap();
    let mut frame = compressor.compress(&plain).unwrap();
    *frame.last_mut().unwrap() ^= 1;
    assert!(start(&frame).is_err());
}
