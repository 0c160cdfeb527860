#![no_main]

use volume::codec::crackle;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(shape) = crackle::shape(bytes) {
        skelfleet_fuzz::decode(shape, |window| crackle::decode(bytes, window));
    }
});
