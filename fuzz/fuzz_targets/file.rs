//! HDF5, NumPy, TIFF, NIfTI, NRRD and PNG files.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    skelfleet_fuzz::block_on(skelfleet_fuzz::read(store::Location::from_path(&file).unwrap())).ok();
});
