//! A user's points in cell bodies, at which skeletons are rooted.

use std::array::from_fn;

use rstar::{AABB, RTree};

use crate::soma::Bodies;
use crate::{Label, Point, Skeleton, VolumeVoxel, graph};

/// A point that names its label may lie this many nanometres outside it, as in a nucleus that has no label.
const FARTHEST: f32 = 10_000.0;
/// One that names none must lie in a soma, or in a vertex's ball widened by half its radius and at most this much.
const MOST_SLACK: f32 = 200.0;
/// This many vertices are looked up together.
const RUN: usize = 32;

/// The points of a whole job.
#[derive(Debug, Default)]
pub struct SomaPoints {
    /// Sorted.
    labelled: Vec<(Label, VolumeVoxel)>,
    others: RTree<[i64; 3]>,
}

impl SomaPoints {
    /// Each point has its label, or 0 for whichever it lies in.
    pub fn new(points: impl Iterator<Item = (VolumeVoxel, u64)>) -> Self {
        let (others, mut labelled): (Vec<_>, _) =
            points.map(|(at, label)| (Label(label), at)).partition(|it| it.0.0 == 0);
        labelled.sort_unstable();
        Self { labelled, others: RTree::bulk_load(others.into_iter().map(|point| point.1.map(i64::from)).collect()) }
    }

    /// The points of a label, each with the vertex whose ball it is deepest in or nearest to. The widest comes first.
    pub(crate) fn find(
        &self,
        label: Label,
        skeleton: &Skeleton,
        hubs: &[u32],
        bodies: &Bodies,
        resolution: [f32; 3],
        locate: impl Fn(&VolumeVoxel) -> Point,
    ) -> Vec<(VolumeVoxel, u32)> {
        let from = self.labelled.partition_point(|point| point.0 < label);
        let named: Vec<_> =
            self.labelled[from..].iter().take_while(|point| point.0 == label).map(|point| point.1).collect();
        if named.is_empty() && self.others.size() == 0 {
            return Vec::new();
        }
        let (Skeleton { vertices, radii, edges }, voxel_side) = (skeleton, resolution.into_iter().fold(0.0, f32::max));
        let degrees = graph::degrees(vertices.len(), edges);
        let used: Vec<_> =
            (0..vertices.len() as u32).filter(|&at| degrees[at as usize] > 0 || hubs.contains(&at)).collect();
        let beyond_ball = |point: &VolumeVoxel, vertex: u32| {
            graph::squared_distance(locate(point), locate(&vertices[vertex as usize])).sqrt() - radii[vertex as usize]
        };
        let slack = |vertex: u32| (radii[vertex as usize] / 2.0).min(MOST_SLACK) + voxel_side;
        let mut inside = Vec::new();
        for run in used.chunks(RUN).chain(hubs.chunks(1)) {
            // A soma's body reaches well beyond its hub's ball.
            let reach = |vertex: u32| radii[vertex as usize] * if run.len() == 1 { 3.0 } else { 1.0 } + slack(vertex);
            let corner = |vertex: u32, side: f32| {
                from_fn(|a| i64::from(vertices[vertex as usize][a]) + (side * reach(vertex) / resolution[a]) as i64)
            };
            let corners: Vec<[i64; 3]> =
                run.iter().flat_map(|&vertex| [corner(vertex, -1.0), corner(vertex, 1.0)]).collect();
            let near =
                self.others.locate_in_envelope(AABB::from_points(&corners)).map(|point| point.map(|at| at as i32));
            inside.extend(
                near.filter(|at| bodies.holds(locate(at)) || run.iter().any(|&it| beyond_ball(at, it) <= slack(it))),
            );
        }
        inside.sort_unstable();
        inside.dedup();

        let with_vertex = |point: VolumeVoxel| {
            let choices = if bodies.holds(locate(&point)) && !hubs.is_empty() { hubs } else { &used };
            let (gap, vertex) =
                choices.iter().map(|&it| (beyond_ball(&point, it), it)).min_by(|a, b| a.0.total_cmp(&b.0))?;
            (gap <= FARTHEST).then_some((point, vertex))
        };
        let mut found: Vec<_> = named.into_iter().chain(inside).filter_map(with_vertex).collect();
        found.sort_by(|a, b| radii[b.1 as usize].total_cmp(&radii[a.1 as usize]).then(a.1.cmp(&b.1)));
        found
    }
}
