//! From one label's fused pieces to the skeleton that is stored.

use foldhash::{HashMap, HashSet};

use crate::{CleanUp, Fused, Skeleton, VolumeVoxel, clean};

/// One label's skeleton, with each tree's root first and parents before children.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Finished {
    /// The trees. Only a soma with no neurite is a vertex with no edge.
    pub skeleton: Skeleton,
    /// Each vertex's cross-sectional area, if those were measured.
    pub areas: Vec<f32>,
    /// How many somata it has.
    pub somata: u64,
    /// How many of the user's points are vertices of it.
    pub targets_reached: u64,
}

impl Fused {
    /// With `clean_up`, repairs the seams and cleans the skeleton. With `simplify` above 0, then drops the vertices that
    /// lie within that many voxels of a straight edge.
    pub fn finish(mut self, clean_up: Option<&CleanUp>, simplify: f32) -> Finished {
        let marks = std::mem::take(&mut self.marks);
        let traced = if marks.is_empty() { Skeleton::default() } else { self.skeleton.clone() };
        // With no seam, there are only the twigs around somata to remove.
        if clean_up.is_some() || self.shared.is_empty() {
            self.repair_seams();
        }
        let locate = self.locator();
        let Self { mut skeleton, bodies, hubs, resolution, is_coarse, .. } = self;
        if clean_up.is_some() || !hubs.is_empty() {
            let points = skeleton.points(locate);
            if let Some(settings) = clean_up {
                clean::clean(&points, &skeleton.radii, &hubs, &mut skeleton.edges, settings);
            }
            if !hubs.is_empty() {
                bodies.remove_stubs(&hubs, &points, &skeleton.radii, &marks.targets, &mut skeleton.edges);
            }
        }
        let hub_voxels: Vec<_> = hubs.iter().map(|&hub| skeleton.vertices[hub as usize]).collect();
        skeleton.put_roots_first(&hubs);

        let kept_count = skeleton.vertices.len();
        let targets_reached = skeleton.restore_targets(&traced, &marks.targets);
        if skeleton.vertices.len() > kept_count {
            skeleton.put_roots_first(&numbers_of(&skeleton, &hub_voxels));
        }
        let mut areas = if marks.areas.is_empty() { Vec::new() } else { skeleton.inherit(&traced, &marks.areas) };
        if simplify > 0.0 && !is_coarse {
            let targets: HashSet<_> = marks.targets.iter().map(|&target| traced.vertices[target as usize]).collect();
            let fixed: Vec<_> = targets.into_iter().chain(hub_voxels).collect();
            skeleton.simplify(simplify, resolution, &mut areas, &numbers_of(&skeleton, &fixed));
        }
        Finished { skeleton, areas, somata: hubs.len() as u64, targets_reached }
    }
}

/// The number of a vertex at each of these voxels that has one.
fn numbers_of(skeleton: &Skeleton, voxels: &[VolumeVoxel]) -> Vec<u32> {
    if voxels.is_empty() {
        return Vec::new();
    }
    let mut numbers: HashMap<VolumeVoxel, Option<u32>> = voxels.iter().map(|&voxel| (voxel, None)).collect();
    for (voxel, number) in skeleton.vertices.iter().zip(0..) {
        numbers.entry(*voxel).and_modify(|found| *found = found.or(Some(number)));
    }
    voxels.iter().filter_map(|voxel| numbers[voxel]).collect()
}
