//! From one label's fused pieces to the skeleton that is stored.

use foldhash::{HashMap, HashSet};

use crate::{CleanUp, Fused, Label, Skeleton, SomaPoints, VolumeVoxel, clean, graph};

/// A cell with no soma is rooted at its widest vertex if that has a larger radius than this, in nanometres.
pub const ROOT_RADIUS: f32 = 1100.0;

/// What is done to a label once it is fused. The default is nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Finishing<'a> {
    /// With this, the seams are repaired and the skeleton is cleaned.
    pub clean_up: Option<CleanUp>,
    /// Its trees are joined across gaps of up to this many nanometres.
    pub heal: f64,
    /// With these, and its label, it is rooted at its points, or else as [`ROOT_RADIUS`] says.
    pub soma_points: Option<(&'a SomaPoints, Label)>,
    /// Vertices are dropped that lie within this many voxels of a straight edge.
    pub simplify: f32,
}

/// One label's skeleton, with each tree's root first and parents before children.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Finished {
    /// The trees. Only a soma with no neurite is a vertex with no edge.
    pub skeleton: Skeleton,
    /// Each vertex's cross-sectional area, if those were measured.
    pub areas: Vec<f32>,
    /// How many somata it has: its hubs, and any other vertices that points in cell bodies led to.
    pub somata: u64,
    /// How many of the user's points are vertices of it.
    pub targets_reached: u64,
    /// The user's points in cell bodies that are this label's.
    pub soma_points: Vec<VolumeVoxel>,
    /// The length of each link that healing made.
    pub links: Vec<f32>,
}

impl Fused {
    /// Makes the skeleton that is stored.
    pub fn finish(mut self, Finishing { clean_up, heal, soma_points, simplify }: Finishing) -> Finished {
        let marks = std::mem::take(&mut self.marks);
        let traced = if marks.is_empty() { Skeleton::default() } else { self.skeleton.clone() };
        // With no seam, there are only the twigs around somata to remove.
        if clean_up.is_some() || self.shared.is_empty() {
            self.repair_seams();
        }
        let locate = self.locator();
        let Self { mut skeleton, bodies, hubs, resolution, is_coarse, .. } = self;
        let mut links = Vec::new();
        if clean_up.is_some() || !hubs.is_empty() || heal > 0.0 {
            let points = skeleton.points(locate);
            let Skeleton { radii, edges, .. } = &mut skeleton;
            let tidy = |settings: Option<CleanUp>, edges: &mut Vec<_>| {
                settings.inspect(|settings| clean::clean(&points, radii, &hubs, edges, settings));
                if !hubs.is_empty() {
                    bodies.remove_stubs(&hubs, &points, radii, &marks.targets, edges);
                }
            };
            // A tree that is too short alone may be what bridges a gap.
            if heal > 0.0 {
                tidy(clean_up.map(|_| CleanUp { min_cable_length: 0.0, tick_threshold: 0.0 }), edges);
                let least_cable = clean_up.map_or(0.0, |settings| settings.min_cable_length);
                links = clean::heal::heal(&points, radii, &hubs, edges, [heal, least_cable]);
            }
            tidy(clean_up, edges);
        }
        if !links.is_empty() {
            let left: HashSet<_> = skeleton.edges.iter().map(|&[a, b]| [a.min(b), a.max(b)]).collect();
            links.retain(|link| left.contains(link));
        }
        let links: Vec<_> = links.into_iter().map(|link| link.map(|end| skeleton.vertices[end as usize])).collect();

        let found = soma_points
            .map(|(all, label)| all.find(label, &skeleton, &hubs, &bodies, resolution, locate))
            .unwrap_or_default();
        let mut roots: Vec<_> = found.iter().map(|point| point.1).collect();
        roots.dedup();
        roots.extend(hubs.iter().filter(|hub| !found.iter().any(|point| point.1 == **hub)));
        // A point that is not in a hub's body may still be that soma's, as one in a first branch is.
        let somata = hubs.len().max(found.chunk_by(|a, b| a.1 == b.1).count()) as u64;
        if roots.is_empty() && soma_points.is_some() {
            roots.extend(skeleton.widest_over(skeleton.edges.as_flattened().iter().copied(), ROOT_RADIUS));
        }
        let root_voxels: Vec<_> = roots.iter().map(|&root| skeleton.vertices[root as usize]).collect();
        skeleton.put_roots_first(&roots);

        let kept_count = skeleton.vertices.len();
        let targets_reached = skeleton.restore_targets(&traced, &marks.targets);
        if skeleton.vertices.len() > kept_count {
            skeleton.put_roots_first(&numbers_of(&skeleton, &root_voxels));
        }
        let mut areas = if marks.areas.is_empty() { Vec::new() } else { skeleton.inherit(&traced, &marks.areas) };
        if simplify > 0.0 && !is_coarse {
            let targets: HashSet<_> = marks.targets.iter().map(|&target| traced.vertices[target as usize]).collect();
            let fixed: Vec<_> = targets.into_iter().chain(root_voxels).chain(links.concat()).collect();
            skeleton.simplify(simplify, resolution, &mut areas, &numbers_of(&skeleton, &fixed));
        }
        let links = links.iter().map(|[a, b]| graph::squared_distance(locate(a), locate(b)).sqrt()).collect();
        Finished {
            skeleton,
            areas,
            somata,
            targets_reached,
            soma_points: found.into_iter().map(|point| point.0).collect(),
            links,
        }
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
