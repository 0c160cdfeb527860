//! Writes a small volume, for demonstrations and tests.

use cutout::Cutout;
use store::Store;

use crate::grid::Grid;
use crate::{GlobalBox, Result};

/// Writes `labels` as a precomputed volume of one scale, in gzipped raw chunks, with the `info` file last.
///
/// The type is uint32 if every label fits, and uint64 otherwise. A chunk's key is `0/X0-X1_Y0-Y1_Z0-Z1.gz`.
pub async fn write_raw(
    store: &Store,
    labels: &Cutout,
    voxel_offset: [i64; 3],
    resolution: [f64; 3],
    chunk_shape: [usize; 3],
) -> Result<()> {
    let [_, height, depth] = labels.shape();
    let mut runs = (0..depth).flat_map(|z| (0..height).flat_map(move |y| labels.row(y, z)));
    let label_bytes = if runs.all(|run| labels.label(run.id) <= u32::MAX.into()) { 4 } else { 8 };
    let bounds = GlobalBox::new(voxel_offset, labels.shape());
    for cell in (Grid { bounds, chunk_shape }).cells(bounds) {
        let (from, shape) = (bounds.offset_of(cell.chunk.inclusive_min), cell.chunk.shape());
        let mut bytes = Vec::with_capacity(cell.chunk.count() as usize * label_bytes);
        for z in from[2]..from[2] + shape[2] {
            for y in from[1]..from[1] + shape[1] {
                let mut x = from[0];
                for run in labels.row(y, z) {
                    let label = labels.label(run.id).to_le_bytes();
                    while x < usize::from(run.end).min(from[0] + shape[0]) {
                        bytes.extend_from_slice(&label[..label_bytes]);
                        x += 1;
                    }
                }
            }
        }
        store.put(&format!("0/{}.gz", cell.chunk), store::compression::gzip(&bytes, 1)).await?;
    }
    let info = serde_json::json!({
        "@type": "neuroglancer_multiscale_volume",
        "type": "segmentation",
        "data_type": format!("uint{}", 8 * label_bytes),
        "num_channels": 1,
        "scales": [{
            "key": "0",
            "size": labels.shape(),
            "resolution": resolution,
            "voxel_offset": voxel_offset,
            "chunk_sizes": [chunk_shape],
            "encoding": "raw",
        }],
    });
    Ok(store.put("info", format!("{info:#}\n")).await?)
}
