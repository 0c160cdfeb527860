//! The input is the chunk's shape, the block's shape and the labels' width, a byte each, and then the chunk.
#![no_main]

use volume::codec::compressed_segmentation;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((head, chunk)) = bytes.split_first_chunk::<7>() else { return };
    let [x, y, z, block @ .., width] = head.map(usize::from);
    let (block, label_bytes) = (block.map(|side| side.max(1)), if width > 4 { 8 } else { 4 });
    skelfleet_fuzz::decode([x, y, z], |window| compressed_segmentation::decode(chunk, label_bytes, block, window));
});
