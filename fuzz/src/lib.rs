//! What the targets share. An error is a fine outcome; a panic, a hang or a malformed cutout is not.

use cutout::Cutout;
use volume::codec::{self, Window};
use volume::{GlobalBox, Source, Volume};

/// Decodes a chunk whole, and checks that its far corner alone decodes to the same labels.
pub fn decode(shape: [usize; 3], decode: impl Fn(Window) -> codec::Result<Cutout>) {
    // A volume's metadata, not the chunk, says how large a chunk is.
    if shape.contains(&0) || shape.iter().any(|&side| side > 130) {
        return;
    }
    let from = shape.map(|side| side / 2);
    let corner = decode(Window { chunk: shape, from, shape: [0, 1, 2].map(|axis| shape[axis] - from[axis]) });
    let Ok(whole) = decode(Window::whole(shape)) else { return };
    let corner = corner.expect("a part of a sound chunk is sound");
    for [y, z] in (0..corner.shape()[1]).flat_map(|y| (0..corner.shape()[2]).map(move |z| [y, z])) {
        for x in corner.row(y, z).iter().map(|run| usize::from(run.end) - 1) {
            assert_eq!(corner.label_at([x, y, z]), whole.label_at([x + from[0], y + from[1], z + from[2]]));
        }
    }
}

/// Opens a volume and reads its first voxels.
pub async fn read(location: store::Location) -> volume::Result<()> {
    let volume = Volume::open(&Source { resolution: Some([1.0; 3]), ..Source::new(location) }).await?;
    let bounds = volume.info().bounds;
    volume.fetch(GlobalBox::new(bounds.inclusive_min, [33, 9, 3]).intersection(bounds)).await?.decode().map(drop)
}

/// One runtime for all inputs.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    thread_local!(static RUNTIME: tokio::runtime::Runtime = tokio::runtime::Builder::new_current_thread().build().unwrap());
    RUNTIME.with(|runtime| runtime.block_on(future))
}
