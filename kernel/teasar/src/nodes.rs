//! Nodes: the connected pieces of each label in each brick, gathered label by label.

use foldhash::HashMap;

/// One connected piece of one label in one brick.
#[derive(Clone, Copy, Default)]
pub struct Node {
    pub mask: u64,
    pub cell: u32,
    /// The bits of its greatest squared depth, with that voxel's bit in place of the last six.
    peak: u32,
}

impl Node {
    #[inline(always)]
    pub fn new(mask: u64, cell: u32) -> Self {
        Self { mask, cell, peak: 0 }
    }

    /// Records the greatest squared depth, and one of the voxels that have it.
    #[inline(always)]
    pub fn set_peak(&mut self, squared: f32, voxels: u64) {
        // Among equals, a voxel away from the brick's sides stands better for the whole node.
        self.peak = squared.to_bits() & !63 | crate::brick::innermost(voxels).trailing_zeros();
    }

    /// The greatest squared depth, to five digits.
    #[inline(always)]
    pub fn peak(&self) -> f32 {
        f32::from_bits(self.peak & !63)
    }

    /// The bit of the deepest voxel.
    #[inline(always)]
    pub fn deepest(&self) -> usize {
        self.peak as usize % 64
    }
}

/// The nodes of part of a cutout, with each label's together.
pub struct Batch {
    nodes: Vec<Node>,
    /// Each label's id, and where its nodes end.
    ends: Vec<(u32, u32)>,
}

impl Batch {
    /// Sorts nodes by their ids, keeping their order otherwise. Overwrites `ids`.
    pub fn new(nodes: &[Node], ids: &mut [u32]) -> Self {
        let (mut groups, mut ends) = (HashMap::default(), Vec::new());
        for id in ids.iter_mut() {
            *id = *groups.entry(*id).or_insert_with(|| {
                ends.push((*id, 0));
                ends.len() as u32 - 1
            });
            ends[*id as usize].1 += 1;
        }
        let mut total = 0;
        ends.iter_mut().for_each(|(_, place)| total += std::mem::replace(place, total));
        let mut sorted = vec![Node::default(); nodes.len()];
        for (node, &group) in nodes.iter().zip(&*ids) {
            let place = &mut ends[group as usize].1;
            sorted[*place as usize] = *node;
            *place += 1;
        }
        Self { nodes: sorted, ends }
    }
}

/// Some of one label's nodes, with its id.
pub type Share<'a> = (u32, &'a [Node]);

/// Every batch's share of every label, sorted by id.
pub fn shares(batches: &[Batch]) -> Vec<Share<'_>> {
    let mut shares = Vec::new();
    for batch in batches {
        let mut start = 0;
        shares.extend(
            batch
                .ends
                .iter()
                .map(|&(id, end)| (id, &batch.nodes[std::mem::replace(&mut start, end as usize)..end as usize])),
        );
    }
    shares.sort_by_key(|share| share.0);
    shares
}
