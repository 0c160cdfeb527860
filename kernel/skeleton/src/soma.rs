//! Gives each soma one hub, and one spoke for each neurite that leaves it.

use cutout::Bounds;
use rstar::RTree;
use rstar::primitives::{GeomWithData, Rectangle};
use serde::{Deserialize, Serialize};

use crate::graph::{self, Adjacency, Edge, NONE, Sets, Walk};
use crate::{Piece, Point, Tracing, VolumeVoxel};

/// A body is known only to about a cell of its mask. So vertices this many cells outside it still belong to it...
const SKIN_CELLS: f32 = 1.25;
/// ...if their path also comes this near. A neurite that only passes by does not.
const CONTACT_CELLS: f32 = 0.5;

/// A coarse picture of one label in one cutout. The merge joins these to find somata.
///
/// It samples one voxel of each cell of a grid that starts at the job's first voxel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mask {
    /// A cell's size in voxels. Its first voxel is the one that is sampled.
    pub cell_shape: [u16; 3],
    /// The cells that the mask covers.
    pub cells: Bounds<i32>,
    /// Whether the label is deep or hollow enough here to hold a soma's centre, and not just its edge.
    pub may_hold_hub: bool,
    /// The lengths of runs of cells that are outside and inside the label by turns, with x fastest.
    pub runs: Vec<u32>,
}

/// A cell body.
#[derive(Clone, Debug, PartialEq)]
pub struct Soma {
    /// Its deepest voxel.
    pub hub: VolumeVoxel,
    /// The depth of the hub.
    pub radius: f32,
    /// The body is all that lies within `ball_radius` of one of these voxels.
    pub ball_centres: Vec<VolumeVoxel>,
    /// See [`Self::ball_centres`].
    pub ball_radius: f32,
    /// The longest side of a cell of the mask that it was found in.
    pub cell_side: f32,
}

/// A soma in the skeleton's own lengths.
struct Body {
    number: u32,
    centres: RTree<Point>,
    ball_radius: f32,
    cell_side: f32,
}

impl Body {
    /// Whether a point is inside, or at most `margin` outside.
    fn is_within(&self, point: Point, margin: f32) -> bool {
        let reach = (self.ball_radius + margin).max(0.0);
        self.centres.locate_within_distance(point, reach * reach).next().is_some()
    }
}

/// A label's somata, by their boxes.
#[derive(Default)]
pub(crate) struct Bodies {
    index: RTree<GeomWithData<Rectangle<Point>, Body>>,
    /// See [`Tracing::soma_margin`].
    margin: f32,
}

impl Bodies {
    pub fn new(somata: &[Soma], margin: f32, locate: impl Fn(&VolumeVoxel) -> Point) -> Self {
        let entry = |(soma, number): (&Soma, u32)| {
            let centres = RTree::bulk_load(soma.ball_centres.iter().chain([&soma.hub]).map(&locate).collect());
            let (bounds, &Soma { ball_radius, cell_side, .. }) = (centres.root().envelope(), soma);
            let reach = (ball_radius + margin.max(SKIN_CELLS * cell_side)).clamp(0.0, 1e12);
            let around =
                Rectangle::from_corners(bounds.lower().map(|at| at - reach), bounds.upper().map(|at| at + reach));
            GeomWithData::new(around, Body { number, centres, ball_radius, cell_side })
        };
        Self { index: RTree::bulk_load(somata.iter().zip(0..).map(entry).collect()), margin }
    }

    fn near(&self, point: Point) -> impl Iterator<Item = &Body> {
        self.index.locate_all_at_point(point).map(|entry| &entry.data)
    }

    /// Whether a point lies in any of them.
    pub fn holds(&self, point: Point) -> bool {
        self.near(point).any(|body| body.is_within(point, 0.0))
    }

    /// For each vertex, the number of the soma that it lies in, or [`NONE`].
    pub fn of_vertices(&self, points: &[Point], edges: &[Edge]) -> Vec<u32> {
        let holder = |&point: &Point| {
            let holders = self.near(point).filter(|body| body.is_within(point, SKIN_CELLS * body.cell_side));
            holders.min_by_key(|body| body.number)
        };
        let holders: Vec<_> = points.iter().map(holder).collect();
        let mut stretches = Sets::new(points.len());
        for &edge in edges.iter().filter(|edge| edge.iter().all(|&end| holders[end as usize].is_some())) {
            stretches.unite(edge);
        }
        let mut has_contact = vec![false; points.len()];
        for (vertex, body) in holders.iter().enumerate().filter_map(|(vertex, body)| Some((vertex, (*body)?))) {
            let stretch = &mut has_contact[stretches.find(vertex as u32) as usize];
            *stretch = *stretch || body.is_within(points[vertex], CONTACT_CELLS * body.cell_side);
        }
        let number = |(body, vertex): (Option<&Body>, u32)| {
            body.filter(|_| has_contact[stretches.find(vertex) as usize]).map_or(NONE, |body| body.number)
        };
        holders.into_iter().zip(0..).map(number).collect()
    }

    /// Removes the branches of the hubs' trees that stay within the margin of a body, unless they lead to one of
    /// `targets`. Those trees also lose one edge of each cycle.
    pub fn remove_stubs(&self, hubs: &[u32], points: &[Point], radii: &[f32], targets: &[u32], edges: &mut Vec<Edge>) {
        let adjacency = Adjacency::new(points.len(), edges);
        let Walk { order, parents } = Walk::new(&adjacency, hubs.iter().copied());
        let mut is_kept = vec![false; points.len()];
        for &vertex in order.iter().filter(|vertex| hubs.binary_search(vertex).is_err()) {
            // A trunk that leaves the volume has its tip in its middle, and reaches a radius farther.
            let margin = self.margin - if adjacency.degree(vertex) == 1 { radii[vertex as usize] } else { 0.0 };
            let point = points[vertex as usize];
            is_kept[vertex as usize] = is_kept[parents[vertex as usize] as usize]
                || !self.near(point).any(|body| body.is_within(point, margin));
        }
        hubs.iter().chain(targets).for_each(|&vertex| is_kept[vertex as usize] = true);
        edges.retain(|edge| parents[edge[0] as usize] == NONE);
        for &vertex in order.iter().rev() {
            let parent = parents[vertex as usize];
            if parent != vertex && is_kept[vertex as usize] {
                is_kept[parent as usize] = true;
                edges.push([parent, vertex]);
            }
        }
    }
}

/// A tree for a soma was traced with small balls everywhere. This drops the paths that start outside the soma, and
/// that the usual ball at their start would have covered. `soma_of` has each vertex's soma.
pub(crate) fn drop_covered_paths(
    piece: &mut Piece,
    soma_of: &mut Vec<u32>,
    tracing: &Tracing,
    locate: impl Fn(&VolumeVoxel) -> Point,
) {
    let (tree, points) = (&piece.skeleton, piece.skeleton.points(locate));
    let optional = &tree.edges[tree.edges.len().saturating_sub(piece.for_soma.unwrap_or(0) as usize)..];
    let mut is_kept = vec![false; points.len()];
    is_kept[..points.len() - optional.len()].fill(true);
    // A path's vertices follow one another. Later paths come first here, since each may need the one that it starts on.
    for path in optional.chunk_by(|a, b| a[1] == b[0]).rev() {
        let junction = path[0][0];
        let ball = tracing.scale * tree.radii[junction as usize] + tracing.constant;
        let is_needed =
            |&[_, vertex]: &Edge| is_kept[vertex as usize] || graph::length(&points, [junction, vertex]) > ball;
        if soma_of[junction as usize] != NONE || path.iter().any(is_needed) {
            path.as_flattened().iter().for_each(|&vertex| is_kept[vertex as usize] = true);
        }
    }
    piece.skeleton.edges.retain(|edge| is_kept[edge[1] as usize]);
    piece.skeleton.retain_vertices(&is_kept);
    graph::retain_numbered(&mut piece.marks.areas, |vertex| is_kept[vertex]);
    graph::retain_numbered(soma_of, |vertex| is_kept[vertex]);
}
