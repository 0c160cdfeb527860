//! Parts a cell where it touches itself, as told by a voxel connectivity graph.

use cutout::{Builder, Cutout, spans};

use crate::Error;

/// The step that each bit of a voxel's entry allows, from the lowest, as `cc3d.voxel_connectivity_graph` documents.
#[rustfmt::skip]
const STEPS: [[isize; 3]; 26] = [
    [1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0], [0, 0, 1], [0, 0, -1],
    [1, 1, 0], [-1, 1, 0], [1, -1, 0], [-1, -1, 0],
    [1, 0, 1], [-1, 0, 1], [0, 1, 1], [0, -1, 1], [1, 0, -1], [-1, 0, -1], [0, 1, -1], [0, -1, -1],
    [1, 1, 1], [-1, 1, 1], [1, -1, 1], [-1, -1, 1], [1, 1, -1], [-1, 1, -1], [1, -1, -1], [-1, -1, -1],
];

/// Turns into background both voxels of every forbidden step within a label. No path then takes such a step, and
/// depth is measured to the contact.
///
/// `steps_from` gives a voxel's allowed steps as bits, in the order of `cc3d.voxel_connectivity_graph` for three
/// dimensions. A diagonal step that is allowed nowhere forbids nothing, so graphs of 6 or 18 neighbours serve too.
pub fn part_contacts(cutout: &Cutout, steps_from: impl Fn([usize; 3]) -> u32) -> Result<Cutout, Error> {
    let [width, height, depth] = cutout.shape();
    let mut builder = Builder::new(cutout.shape())?;
    if width == 0 {
        return Ok(builder.finish());
    }
    let entries = |(y, z)| (0..width).map(move |x| [x, y, z]).map(&steps_from);
    let known = cutout.rows().flat_map(entries).fold(0b11_1111, |known, steps| known | steps);
    // Three slices with a frame of background, in a ring.
    let (pitch, area) = (width + 2, (width + 2) * (height + 2));
    let (mut ids, mut steps) = (vec![0; 3 * area], vec![0; 3 * area]);
    let start_of = |y: usize, z: usize| z % 3 * area + y * pitch + 1;
    let mut forbidden = vec![0; width];
    for z in 0..=depth {
        for y in 0..height {
            let start = start_of(y + 1, z + 1);
            ids[start..start + width].fill(0);
            if z < depth {
                spans(cutout.row(y, z)).for_each(|(id, x)| ids[start..][x].fill(id));
                steps[start..].iter_mut().zip(entries((y, z))).for_each(|(slot, entry)| *slot = entry);
            }
        }
        for y in (0..height).filter(|_| z > 0) {
            let here = start_of(y + 1, z);
            let (own_ids, own_steps) = (&ids[here..][..width], &steps[here..][..width]);
            forbidden.fill(0);
            for (bit, step) in STEPS.iter().enumerate().filter(|(bit, _)| known >> bit & 1 == 1) {
                let back = STEPS.iter().position(|other| other.map(|along| -along) == *step).unwrap_or(bit);
                let there = start_of((y + 1).wrapping_add_signed(step[1]), z.wrapping_add_signed(step[2]));
                let there = there.wrapping_add_signed(step[0]);
                let (ids, steps) = (&ids[there..][..width], &steps[there..][..width]);
                for x in 0..width {
                    forbidden[x] |= u32::from(own_ids[x] == ids[x]) & !(own_steps[x] >> bit & steps[x] >> back);
                }
            }
            for (id, x) in spans(cutout.row(y, z - 1)) {
                for alike in forbidden[x].chunk_by(|a, b| a == b) {
                    builder.push(if alike[0] == 0 { cutout.label(id) } else { 0 }, alike.len());
                }
            }
        }
    }
    Ok(builder.finish())
}
