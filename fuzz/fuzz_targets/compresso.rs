#![no_main]

use volume::codec::compresso;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(shape) = compresso::shape(bytes) {
        skelfleet_fuzz::decode(shape, |window| compresso::decode(bytes, window));
    }
});
