//! Gathers the bricks' parts label by label, so that each label is then traced within the cache.

use foldhash::HashMap;

/// The voxels of one label in one brick.
#[derive(Clone, Copy, Default)]
pub struct Part {
    pub mask: u64,
    pub cell: u32,
    /// The label's id in the cutout.
    pub id: u32,
}

/// The same parts with each label's together, in the order found.
pub fn by_label(slabs: Vec<Vec<Part>>) -> Vec<Part> {
    let mut places = HashMap::<u32, usize>::default();
    slabs.iter().flatten().for_each(|part| *places.entry(part.id).or_default() += 1);
    let mut total = 0;
    for place in places.values_mut() {
        total += std::mem::replace(place, total);
    }
    let mut sorted = vec![Part::default(); total];
    for part in slabs.into_iter().flatten() {
        let place = places.entry(part.id).or_default();
        sorted[*place] = part;
        *place += 1;
    }
    sorted
}
