//! Finds the somata in a label's masks: the places that are deep enough, and not much longer than they are wide.

use std::{array::from_fn, cmp::Reverse, collections::BTreeSet};

use cutout::{Bounds, CutoutBox};
use fearless_simd::Level;
use skeleton::{Mask, Soma, VolumeVoxel};

use super::floods::Floods;
use super::masks::EDGE_DEPTH;
use super::window::{CellBox, Window};
use crate::depth::{Depth, DepthInput, Depths};
use crate::{Error, Params, brick, nodes};

/// A label is searched in tiles of this many cells a side, with half as many around each. That bounds the memory.
const TILE: i32 = 256;
/// A soma's core is what is deeper than this share of its radius...
const CORE_DEPTH: f32 = 0.7;
/// ...and is at most this many radii long. A longer one belongs to a vessel or a trunk.
const LONGEST_CORE: f32 = 4.0;
/// Its body is what balls of this share of its radius sweep out, so that the trunks that leave it are no part of it.
pub(crate) const BALL_RADIUS: f32 = 0.4;
/// With more small voids than this share of its cells, a ball is a sponge of thin parts and no soma.
const MOST_PORES: f32 = 0.05;

/// The somata in one label's masks, deepest first. `job` has the job's voxels, in the frame that the somata get.
pub fn find_somata(masks: &[Mask], job: Bounds<i32>, size: [f32; 3], params: &Params) -> Result<Vec<Soma>, Error> {
    let Some(&Mask { cell_shape, .. }) = masks.iter().find(|mask| mask.may_hold_hub) else { return Ok(Vec::new()) };
    let steps = cell_shape.map(|side| usize::from(side.max(1)));
    let job_cells = CellBox::new([0; 3], from_fn(|axis| job.shape()[axis].div_ceil(steps[axis])));
    let is_sound = |mask: &&Mask| {
        mask.cell_shape == cell_shape
            && !mask.cells.is_empty()
            && mask.cells.union(job_cells) == job_cells
            && mask.runs.iter().copied().map(u64::from).sum::<u64>() == mask.cells.count()
    };
    let masks: Vec<_> = masks.iter().filter(is_sound).collect();
    let seeds = || masks.iter().filter(|mask| mask.may_hold_hub).map(|mask| mask.cells);
    let around_seeds = seeds().reduce(Bounds::union).unwrap_or_default();
    let tiles = seeds().flat_map(|cells| {
        let [first, last] = [cells.inclusive_min, cells.exclusive_max.map(|end| end - 1)]
            .map(|cell| around_seeds.offset_of(cell).map(|at| at as i32 / TILE));
        Bounds { inclusive_min: first, exclusive_max: last.map(|at| at + 1) }.points()
    });

    let cell_size: [f32; 3] = from_fn(|axis| steps[axis] as f32 * size[axis]);
    let nucleus_cells = (params.least_nucleus_side().powi(3) / cell_size.iter().product::<f32>()) as u64;
    let unseen_depth = EDGE_DEPTH * params.soma_detect;
    let (mut somata, mut depth) = (Vec::new(), Depth::default());
    for tile in tiles.collect::<BTreeSet<_>>() {
        let first = from_fn(|axis| around_seeds.inclusive_min[axis] + tile[axis] * TILE);
        let tile = CellBox::new(first, [TILE as usize; 3]).intersection(around_seeds);
        let reach = tile.grown(TILE / 2).intersection(job_cells);
        let near: Vec<_> = masks.iter().copied().filter(|mask| !mask.cells.intersection(reach).is_empty()).collect();
        let cells = near.iter().map(|mask| mask.cells).fold(tile, Bounds::union).grown(1).intersection(reach);
        let window = Window::new(&near, cells, job_cells, nucleus_cells)?;
        let batches = depth.measure(Level::new(), &DepthInput { cutout: &window.solid, size: cell_size }, || Ok(()))?;
        let search = Search { window: &window, depths: depth.view(), cell_size, steps, job, unseen_depth };
        somata.extend(search.run(&nodes::shares(&batches), tile, job_cells, params.least_soma_radius()));
    }
    somata.sort_by_key(|soma: &Soma| Reverse(soma.radius.to_bits()));
    Ok(somata)
}

/// One window, in which cells are counted from its first.
struct Search<'a> {
    window: &'a Window,
    depths: Depths<'a>,
    cell_size: [f32; 3],
    /// A cell's size in voxels.
    steps: [usize; 3],
    job: Bounds<i32>,
    /// How far the label may go on in a task that stored no mask.
    unseen_depth: f32,
}

impl Search<'_> {
    /// The somata whose hubs lie in `tile`.
    fn run(&self, shares: &[nodes::Share], tile: CellBox, job_cells: CellBox, least_radius: f32) -> Vec<Soma> {
        let Window { cells, solid, .. } = self.window;
        // The deepest voxel may lie half a cell's diagonal from the deepest sample, and the label may go on unseen.
        let least = (least_radius - self.distance([0; 3], [1; 3]) / 2.0 - self.unseen_depth).max(least_radius / 2.0);
        let deep = shares.iter().flat_map(|share| share.1).filter(|node| node.peak().sqrt() > least);
        let mut peaks: Vec<_> =
            deep.map(|node| brick::voxel(self.depths.grid.corner(node.cell), 1 << node.deepest())).collect();
        peaks.sort_by_cached_key(|&cell| (Reverse(self.depth(cell).to_bits()), cell));
        if peaks.is_empty() {
            return Vec::new();
        }
        // Beyond these the label goes on unseen.
        let unseen = super::voids::inner_faces(*cells, job_cells);
        let is_at_edge = |cell: [usize; 3]| {
            (0..3).any(|a| unseen[a][0] && cell[a] == 0 || unseen[a][1] && cell[a] + 1 == solid.shape()[a])
        };

        let (mut cores, mut somata) = (Floods::new(solid.bounds()), Vec::new());
        for peak in peaks {
            let radius = self.depth(peak);
            let in_core = |cell| self.depth(cell) > CORE_DEPTH * radius;
            // A peak beside a deeper one's core is only its slope.
            let Some(rim) = cores.flood(peak, in_core, |_| false) else { continue };
            let farthest = |from| rim.iter().copied().max_by_key(|&cell| self.distance(from, cell).to_bits());
            let end = farthest(peak).unwrap_or(peak);
            let is_compact = self.distance(end, farthest(end).unwrap_or(end)) <= LONGEST_CORE * radius;
            let is_own = tile.contains(from_fn(|axis| cells.inclusive_min[axis] + peak[axis] as i32));
            if is_own && is_compact && !rim.iter().copied().any(is_at_edge) && !self.is_porous(peak, radius) {
                let soma = self.soma(peak, self.distance(peak, end) + radius);
                somata.extend((soma.radius > least_radius).then_some(soma));
            }
        }
        somata
    }

    /// The soma around a peak, with no ball's centre farther from that than `reach`.
    fn soma(&self, peak: [usize; 3], reach: f32) -> Soma {
        let (hub, radius) = self.deepest_voxel(peak);
        let ball_radius = BALL_RADIUS * radius;
        let is_centre = |cell| self.depth(cell) > ball_radius && self.distance(peak, cell) <= reach;
        // Those at the rim give the body its shape, and a few more fill it.
        let spacing = self.cell_size.map(|size| ((ball_radius / 2.0 / size) as usize).max(1));
        let fills = |cell: [usize; 3]| (0..3).all(|axis| cell[axis].abs_diff(peak[axis]).is_multiple_of(spacing[axis]));
        let centres = Floods::new(self.around(peak, reach)).flood(peak, is_centre, fills).unwrap_or_default();
        let ball_centres = centres.into_iter().map(|cell| self.voxel_of(cell)).collect();
        Soma { hub, radius, ball_centres, ball_radius, cell_side: self.cell_size.into_iter().fold(0.0, f32::max) }
    }

    /// The voxel near a peak that is farthest from every sample outside, and that distance.
    fn deepest_voxel(&self, peak: [usize; 3]) -> (VolumeVoxel, f32) {
        let (radius, diagonal) = (self.depth(peak), self.distance([0; 3], [1; 3]));
        let reach = radius + 2.0 * diagonal + self.unseen_depth;
        let is_outside = |&cell: &[usize; 3]| self.distance(peak, cell) <= reach && self.depth(cell) == 0.0;
        let sample = |cell: [usize; 3]| {
            let in_grid = from_fn(|axis| self.window.cells.inclusive_min[axis] + cell[axis] as i32);
            let is_known = self.window.known.iter().any(|cells| cells.contains(in_grid));
            (self.voxel_of(cell), if is_known { 0.0 } else { self.unseen_depth })
        };
        let outside: Vec<_> = self.around(peak, reach).points().filter(is_outside).map(sample).collect();
        let size: [f32; 3] = from_fn(|axis| self.cell_size[axis] / self.steps[axis] as f32);
        let apart =
            |a: [i32; 3], b: [i32; 3]| (0..3).map(|i| ((a[i] - b[i]) as f32 * size[i]).powi(2)).sum::<f32>().sqrt();
        let first = self.voxel_of(peak);
        let mut best = (first, radius);
        // A label that fills the job has no sample outside.
        let mut strides = if outside.is_empty() { [0; 3] } else { self.steps.map(|step| step as i32) };
        while strides != [0; 3] {
            let (from, steps) = (best.0, Bounds::new([-1; 3], [3; 3]).points());
            let tries = steps.map(|step| from_fn(|axis| from[axis] + step[axis] * strides[axis]));
            for voxel in tries.filter(|&voxel| self.job.contains(voxel) && apart(first, voxel) <= diagonal) {
                let depth =
                    outside.iter().map(|&(sample, beyond)| apart(voxel, sample) + beyond).fold(f32::MAX, f32::min);
                best = if depth > best.1 { (voxel, depth) } else { best };
            }
            strides = strides.map(|stride| stride / 2);
        }
        (best.0, best.1)
    }

    fn is_porous(&self, peak: [usize; 3], radius: f32) -> bool {
        let is_in_ball = |&cell: &[usize; 3]| self.distance(peak, cell) < radius;
        let pores = self.window.pores.iter().flat_map(|(z, y, x)| x.clone().map(|x| [x, *y, *z]));
        let ball = self.around(peak, radius).points().filter(is_in_ball).count();
        pores.filter(is_in_ball).count() as f32 > MOST_PORES * ball as f32
    }

    /// The cells of the window that may lie within `reach` of one.
    fn around(&self, cell: [usize; 3], reach: f32) -> CutoutBox {
        let steps = self.cell_size.map(|size| (reach / size) as usize + 1);
        let inclusive_min = from_fn(|axis| cell[axis].saturating_sub(steps[axis]));
        let exclusive_max = from_fn(|axis| cell[axis].saturating_add(steps[axis] + 1));
        Bounds { inclusive_min, exclusive_max }.intersection(self.window.solid.bounds())
    }

    /// It is 0 outside the label.
    fn depth(&self, cell: [usize; 3]) -> f32 {
        if self.window.solid.id_at(cell) == 0 { 0.0 } else { self.depths.squared(cell).sqrt() }
    }

    fn distance(&self, a: [usize; 3], b: [usize; 3]) -> f32 {
        (0..3).map(|axis| (a[axis].abs_diff(b[axis]) as f32 * self.cell_size[axis]).powi(2)).sum::<f32>().sqrt()
    }

    /// The voxel that a cell samples.
    fn voxel_of(&self, cell: [usize; 3]) -> [i32; 3] {
        let first = self.window.cells.inclusive_min;
        from_fn(|axis| self.job.inclusive_min[axis] + (first[axis] + cell[axis] as i32) * self.steps[axis] as i32)
    }
}
