//! The balls around a path's vertices, and how they divide a brick.

use std::ops::Range;

use cutout::CutoutVoxel;
use fearless_simd::{f32x16, prelude::*};

use crate::{block::Block, brick};

/// Vertices compared at once. The path is padded by as many at each end.
const WINDOW: usize = 16;
/// The position of a vertex that spreads no ball.
const NOWHERE: f32 = 1e18;

/// Floods that are run side by side, so that they compile to vectors.
const ABREAST: usize = 8;

/// Some of the vertices whose floods have come to a brick. Unused places have no entry.
#[derive(Clone, Copy, Default)]
pub struct Rivals {
    count: usize,
    vertices: [u32; ABREAST],
    /// The voxels that each one's flood can step onto.
    entries: [u64; ABREAST],
    /// The voxels where each was the nearest so far.
    leads: [u64; ABREAST],
    won: [u64; ABREAST],
}

impl Rivals {
    /// Groups vertices, each with its entry.
    #[inline(always)]
    pub fn group(groups: &mut Vec<Self>, vertices: &[u32], mut entry_of: impl FnMut(u32) -> u64) {
        groups.clear();
        groups.resize(vertices.len().div_ceil(ABREAST), Self::default());
        for (group, vertices) in groups.iter_mut().zip(vertices.chunks(ABREAST)) {
            group.count = vertices.len();
            for (place, &vertex) in vertices.iter().enumerate() {
                (group.vertices[place], group.entries[place]) = (vertex, entry_of(vertex));
            }
        }
    }

    /// Each vertex, and the voxels that it has won.
    #[inline(always)]
    pub fn winnings(&self) -> impl Iterator<Item = (usize, u64)> {
        self.vertices.iter().map(|&vertex| vertex as usize).zip(self.won.iter().copied()).take(self.count)
    }

    /// Narrows each lead to the voxels that are connected to the entry through it.
    #[inline(always)]
    fn flood_leads(&mut self) {
        let mut reached = self.entries;
        (0..ABREAST).for_each(|place| reached[place] &= self.leads[place]);
        let mut changed = 1;
        while changed != 0 {
            let before = self.grow(self.grow(self.grow(reached)));
            reached = self.grow(before);
            changed = (0..ABREAST).fold(0, |changed, place| changed | before[place] ^ reached[place]);
        }
        self.leads = reached;
    }

    #[inline(always)]
    fn grow(&self, mut masks: [u64; ABREAST]) -> [u64; ABREAST] {
        for (mask, lead) in masks.iter_mut().zip(&self.leads) {
            *mask = brick::grow(*mask) & lead;
        }
        masks
    }
}

#[derive(Default)]
pub struct Balls {
    size: [f32; 3],
    /// Their x, y and z.
    centres: [Vec<f32>; 3],
    squared_radii: Vec<f32>,
}

impl Balls {
    /// Makes room for a path with no ball yet, and returns its vertices' numbers. None is 0.
    pub fn reset(&mut self, vertices: usize, size: [f32; 3]) -> Range<usize> {
        self.size = size;
        for values in self.centres.iter_mut().chain([&mut self.squared_radii]) {
            values.clear();
            values.resize(vertices + 2 * WINDOW, NOWHERE);
        }
        WINDOW..WINDOW + vertices
    }

    #[inline(always)]
    pub fn set(&mut self, vertex: usize, voxel: CutoutVoxel, radius: f32) {
        let position = self.position(voxel);
        (0..3).for_each(|axis| self.centres[axis][vertex] = position[axis]);
        self.squared_radii[vertex] = (radius * radius).max(f32::MIN_POSITIVE);
    }

    /// The vertex nearest to a brick's middle, walking along the path from `near`, if the whole brick lies within
    /// the ball of every vertex that could own one of its voxels, and the flood's `hops` to it were a straight way.
    /// After a detour, as into a branch that runs beside the trunk, the nearest vertex is across a gap.
    #[inline(always)]
    pub fn nearest_if_all_hold<S: Simd>(
        &self,
        simd: S,
        corner: CutoutVoxel,
        mut near: usize,
        hops: u32,
    ) -> Option<usize> {
        let corner = self.position(corner);
        loop {
            let offsets = self.offsets(simd, corner, near);
            let squared = squared_length(offsets);
            let lane = squared.simd_eq(squared.reduce_min()).to_bitmask().trailing_zeros() as usize;
            near = near + lane - WINDOW / 2;
            if (2..WINDOW - 2).contains(&lane) {
                break;
            }
        }
        let [x, y, z] = self.offsets(simd, corner, near);
        let [width, height, depth] = self.size.map(|size| 1.5 * size);
        let farthest = squared_length([x.abs() + width, y.abs() + height, z.abs() + depth]);
        let holders = farthest.simd_lt(window(simd, &self.squared_radii, near)).to_bitmask();
        let straight = (0..3).map(|axis| (self.centres[axis][near] - corner[axis]) / self.size[axis] - 1.5);
        let is_direct = straight.fold(false, |direct, voxels| direct | (voxels.abs() + 6.0 > 4.0 * hops as f32));
        (is_direct & (self.contenders([x, y, z]) & !holders == 0)).then_some(near)
    }

    /// Divides voxels of a brick by their nearest vertex. Returns the first vertex, and each one's share from there on.
    #[inline(always)]
    pub fn shares<S: Simd>(&self, simd: S, corner: CutoutVoxel, nearest: usize, voxels: u64) -> (usize, [u64; WINDOW]) {
        let (corner, first) = (self.position(corner), nearest - WINDOW / 2);
        let mut least = Block::splat(simd, f32::INFINITY);
        let mut shares = [0; WINDOW];
        for lane in brick::bits(self.contenders(self.offsets(simd, corner, nearest))) {
            let distances = self.squared_distances(simd, first + lane, corner);
            shares[lane % WINDOW] = distances.below(least);
            least = least.min(distances);
        }
        let mut left = voxels;
        for share in shares.iter_mut().rev() {
            (*share, left) = (*share & left, left & !*share);
        }
        (first, shares)
    }

    /// Floods the `open` voxels of a brick from the rivals' entries, and returns what they take.
    #[inline(always)]
    pub fn contest<S: Simd>(&self, simd: S, corner: CutoutVoxel, groups: &mut [Rivals], open: u64) -> u64 {
        let corner = self.position(corner);
        let mut left = open;
        loop {
            let mut least = Block::splat(simd, f32::INFINITY);
            let mut in_reach = 0;
            for group in groups.iter_mut() {
                for (lead, &vertex) in group.leads.iter_mut().zip(&group.vertices).take(group.count) {
                    let limit = Block::splat(simd, self.squared_radii[vertex as usize]);
                    *lead = left & self.squared_distances(simd, vertex as usize, corner).below(limit);
                }
                group.flood_leads();
                for (lead, &vertex) in group.leads.iter_mut().zip(&group.vertices).take(group.count) {
                    let distances = self.squared_distances(simd, vertex as usize, corner);
                    in_reach |= *lead;
                    *lead &= distances.below(least);
                    least = distances.at_or(*lead, least);
                }
            }
            // A voxel goes to the last rival that took the lead there, if that one can get to it over its own voxels.
            let (mut unassigned, before) = (in_reach, left);
            for group in groups.iter_mut().rev() {
                for lead in group.leads.iter_mut().rev() {
                    (*lead, unassigned) = (*lead & unassigned, unassigned & !*lead);
                }
                group.flood_leads();
                for place in 0..ABREAST {
                    group.won[place] |= group.leads[place];
                    group.entries[place] |= brick::grow(group.leads[place]);
                    left &= !group.leads[place];
                }
            }
            if left & in_reach == 0 || left == before {
                return open & !left;
            }
        }
    }

    #[inline(always)]
    fn position(&self, voxel: CutoutVoxel) -> [f32; 3] {
        [0, 1, 2].map(|axis| voxel[axis] as i32 as f32 * self.size[axis])
    }

    /// The offsets from the middle of a brick to the window around `vertex`.
    #[inline(always)]
    fn offsets<S: Simd>(&self, simd: S, corner: [f32; 3], vertex: usize) -> [f32x16<S>; 3] {
        let [x, y, z] = [0, 1, 2].map(|axis| corner[axis] + 1.5 * self.size[axis]);
        let [xs, ys, zs] = &self.centres;
        [window(simd, xs, vertex) - x, window(simd, ys, vertex) - y, window(simd, zs, vertex) - z]
    }

    /// The lanes that are, at some voxel of the brick, as near as the window's middle one.
    #[inline(always)]
    fn contenders<S: Simd>(&self, offsets: [f32x16<S>; 3]) -> u64 {
        let squared = squared_length(offsets);
        // The difference of two squared distances is linear, so it is least at one of the brick's corners.
        let mut lead = squared - squared[WINDOW / 2];
        for (offsets, size) in offsets.into_iter().zip(self.size) {
            lead -= (offsets - offsets[WINDOW / 2]).abs() * (3.0 * size);
        }
        lead.simd_le(0.0).to_bitmask()
    }

    #[inline(always)]
    fn squared_distances<S: Simd>(&self, simd: S, vertex: usize, corner: [f32; 3]) -> Block<S> {
        Block::squared_distances(simd, [0, 1, 2].map(|axis| corner[axis] - self.centres[axis][vertex]), self.size)
    }
}

#[inline(always)]
fn window<S: Simd>(simd: S, values: &[f32], middle: usize) -> f32x16<S> {
    f32x16::from_slice(simd, &values[middle - WINDOW / 2..][..WINDOW])
}

#[inline(always)]
fn squared_length<S: Simd>([x, y, z]: [f32x16<S>; 3]) -> f32x16<S> {
    x * x + y * y + z * z
}
