//! A skeleton as rooted trees, which is how SWC and most analyses see it.

use std::array::from_fn;

use crate::box_tree::{BoxTree, Lanes, WIDTH, larger, smaller};
use crate::graph::{self, Adjacency, NONE, Walk};
use crate::{Point, Skeleton};

/// What is known of a skeleton's roots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Roots {
    /// Nothing, as in another program's result.
    Unknown,
    /// Each tree's first vertex is its root.
    Stored,
    /// The same, and the first of all is a soma.
    AtSoma,
}

/// A skeleton's trees. A cycle has lost one edge.
pub struct Rooted<'a> {
    pub(crate) skeleton: &'a Skeleton<Point>,
    /// Tree by tree, with parents before children.
    order: Vec<u32>,
    /// A root is its own.
    parents: Vec<u32>,
    soma: Option<u32>,
}

/// One row of an SWC file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Node {
    /// Its vertex.
    pub vertex: u32,
    /// Its parent's row, counted from 1, or -1 for a root.
    pub parent: i32,
    /// Whether it is the cell body.
    pub is_soma: bool,
}

/// Where on a skeleton a point is nearest to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place {
    /// The nearer end of the edge.
    pub vertex: u32,
    /// From the point to there.
    pub distance: f32,
    /// From there along the skeleton to its tree's root.
    pub path: f64,
    /// Whether that is the skeleton's first tree.
    pub is_in_first_tree: bool,
}

impl Skeleton<Point> {
    /// Unless it is [`Roots::AtSoma`], the widest vertex is the soma and the root if its radius exceeds `soma_radius`.
    /// With unknown roots, each other tree starts at its widest tip.
    pub fn rooted(&self, roots: Roots, soma_radius: f32) -> Rooted<'_> {
        let (adjacency, all) = (Adjacency::new(self.vertices.len(), &self.edges), || 0..self.vertices.len() as u32);
        let soma = if roots == Roots::AtSoma { all().next() } else { self.widest_over(all(), soma_radius) };
        let Walk { mut order, mut parents } = match roots {
            Roots::Unknown => self.walk_from_roots(&adjacency, soma.into_iter()),
            _ => Walk::new(&adjacency, soma.into_iter().chain(all())),
        };
        for vertex in all().filter(|&vertex| adjacency.degree(vertex) == 0) {
            parents[vertex as usize] = vertex;
            order.insert(if soma == Some(vertex) && roots != Roots::Unknown { 0 } else { order.len() }, vertex);
        }
        Rooted { skeleton: self, order, parents, soma }
    }
}

impl Rooted<'_> {
    /// The rows of its SWC. Between tips and forks, vertices less than `spacing` of cable after the last are left out.
    pub fn nodes(&self, spacing: f32) -> Vec<Node> {
        let Skeleton { vertices, edges, .. } = self.skeleton;
        let (degrees, mut nodes) = (graph::degrees(vertices.len(), edges), Vec::with_capacity(vertices.len()));
        // For each vertex, the last row on the way to it, and the cable since.
        let mut written = vec![(-1, 0.0); vertices.len()];
        for &vertex in &self.order {
            let from = self.parents[vertex as usize];
            let (parent, cable) = written[from as usize];
            written[vertex as usize] = (parent, cable + graph::length(vertices, [from, vertex]));
            if from == vertex || degrees[vertex as usize] != 2 || written[vertex as usize].1 >= spacing {
                nodes.push(Node { vertex, parent, is_soma: self.soma == Some(vertex) });
                written[vertex as usize] = (nodes.len() as i32, 0.0);
            }
        }
        nodes
    }

    /// A function that finds the nearest place on any edge. It gives `None` only for a point that is not finite.
    pub fn locator(&self) -> impl Fn(Point) -> Option<Place> {
        let (points, mut paths) = (&self.skeleton.vertices, vec![(0.0, NONE); self.parents.len()]);
        for &vertex in &self.order {
            let parent = self.parents[vertex as usize];
            let (path, root) = if parent == vertex { (0.0, vertex) } else { paths[parent as usize] };
            paths[vertex as usize] = (path + f64::from(graph::length(points, [parent, vertex])), root);
        }
        let ends = move |child: u32| [self.parents[child as usize], child].map(|end| points[end as usize]);
        let index = BoxTree::new(self.order.iter().copied(), ends);
        let leaves = (0..self.order.len().div_ceil(WIDTH)).map(|leaf| Edges::new(index.leaf(leaf), ends));
        let leaves: Vec<_> = leaves.collect();
        move |point| {
            // A squared distance, the edge's child, and the share of the way from its parent.
            let mut best = (f32::INFINITY, NONE, 0.0);
            let visit = |leaf: usize| {
                let ([squares, shares], children) = (leaves[leaf].nearest(point), &leaves[leaf].children);
                // Of edges that are as near, the one with the lowest child wins, whatever the order of the search.
                let key = |lane: usize| {
                    u128::from(squares[lane].to_bits()) << 64 | u128::from(children[lane]) << 32 | lane as u128
                };
                let lane = (0..WIDTH).map(key).fold(u128::MAX, u128::min) as usize % WIDTH;
                if (squares[lane], children[lane]) < (best.0, best.1) {
                    best = (squares[lane], children[lane], shares[lane]);
                }
                best.0
            };
            if point.iter().all(|at| at.is_finite()) {
                index.search(point, f32::INFINITY, |_, _| false, visit);
            }
            let (squared, child, share) = best;
            let parent = *self.parents.get(child as usize).filter(|_| squared.is_finite())?;
            let [(start, root), (end, _)] = [parent, child].map(|end| paths[end as usize]);
            Some(Place {
                vertex: if share <= 0.5 { parent } else { child },
                distance: squared.sqrt(),
                path: start + (end - start) * f64::from(share),
                is_in_first_tree: root == self.order[0],
            })
        }
    }
}

/// The edges of one leaf of a [`BoxTree`], side by side.
struct Edges {
    children: [u32; WIDTH],
    starts: [Lanes; 3],
    steps: [Lanes; 3],
}

impl Edges {
    fn new(children: [u32; WIDTH], ends: impl Fn(u32) -> [Point; 2]) -> Self {
        let ends = children.map(ends);
        let starts = from_fn(|axis| ends.map(|[from, _]| from[axis]));
        Self { children, starts, steps: from_fn(|axis| ends.map(|[from, to]| to[axis] - from[axis])) }
    }

    /// The squared distance from a point to each edge, and the share of the way along it at which it is nearest.
    fn nearest(&self, point: Point) -> [Lanes; 2] {
        let mut found = [[0.0; WIDTH]; 2];
        let [squares, shares] = &mut found;
        for (lane, (squared, share)) in squares.iter_mut().zip(shares).enumerate() {
            let step: Point = from_fn(|axis| self.steps[axis][lane]);
            let offset: Point = from_fn(|axis| point[axis] - self.starts[axis][lane]);
            let along = |a: Point| a[0] * step[0] + a[1] * step[1] + a[2] * step[2];
            *share = smaller(larger(along(offset) / larger(along(step), f32::MIN_POSITIVE), 0.0), 1.0);
            *squared = graph::squared_distance(offset, step.map(|step| step * *share));
        }
        found
    }
}
