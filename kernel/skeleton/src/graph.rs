//! The plain graph tools that the algorithms share.

use crate::Point;

pub type Edge = [u32; 2];

/// No vertex.
pub const NONE: u32 = u32::MAX;

pub fn squared_distance(a: Point, b: Point) -> f32 {
    let [x, y, z] = [a[0] - b[0], a[1] - b[1], a[2] - b[2]];
    x * x + y * y + z * z
}

pub fn length(points: &[Point], [a, b]: Edge) -> f32 {
    squared_distance(points[a as usize], points[b as usize]).sqrt()
}

pub fn degrees(vertex_count: usize, edges: &[Edge]) -> Vec<u32> {
    let mut degrees = vec![0; vertex_count];
    for &vertex in edges.as_flattened() {
        degrees[vertex as usize] += 1;
    }
    degrees
}

/// Keeps the items whose number passes the test.
pub fn retain_numbered<T>(items: &mut Vec<T>, mut keep: impl FnMut(usize) -> bool) {
    let mut numbers = 0..;
    items.retain(|_| numbers.next().is_some_and(&mut keep));
}

/// Moves each end of each edge to the vertex that `moved_to` has for it, unless that is [`NONE`]. Of the edges whose
/// ends both have one, loops and repeats are dropped.
pub fn move_edges(edges: &mut Vec<Edge>, moved_to: &[u32]) {
    let mut both_moved = Vec::new();
    edges.retain_mut(|edge| {
        let [a, b] = edge.map(|end| moved_to[end as usize]);
        if a != NONE && b != NONE {
            both_moved.extend((a != b).then_some([a.min(b), a.max(b)]));
            return false;
        }
        *edge = [if a == NONE { edge[0] } else { a }, if b == NONE { edge[1] } else { b }];
        true
    });
    both_moved.sort_unstable();
    both_moved.dedup();
    edges.extend(both_moved);
}

/// Disjoint sets, each named by its lowest member.
pub struct Sets(Vec<u32>);

impl Sets {
    pub fn new(size: usize) -> Self {
        Self((0..size as u32).collect())
    }

    pub fn find(&mut self, mut member: u32) -> u32 {
        while self.0[member as usize] != member {
            let grandparent = self.0[self.0[member as usize] as usize];
            self.0[member as usize] = grandparent;
            member = grandparent;
        }
        member
    }

    /// False if the two were in one set already.
    pub fn unite(&mut self, [a, b]: Edge) -> bool {
        let (a, b) = (self.find(a), self.find(b));
        self.0[a.max(b) as usize] = a.min(b);
        a != b
    }
}

/// The connected parts of a graph. A loose vertex is one too.
pub struct Components {
    /// Each vertex's component.
    pub of: Vec<u32>,
    pub count: usize,
}

impl Components {
    pub fn new(vertex_count: usize, edges: &[Edge]) -> Self {
        let mut sets = Sets::new(vertex_count);
        for &edge in edges {
            sets.unite(edge);
        }
        // A member points to a lower one, which has its number by then.
        let (mut of, mut count) = (sets.0, 0);
        for vertex in 0..vertex_count {
            if of[vertex] as usize == vertex {
                of[vertex] = count as u32;
                count += 1;
            } else {
                of[vertex] = of[of[vertex] as usize];
            }
        }
        Self { of, count }
    }
}

/// The edges at each vertex.
pub struct Adjacency<'a> {
    edges: &'a [Edge],
    starts: Vec<u32>,
    numbers: Vec<u32>,
}

impl<'a> Adjacency<'a> {
    pub fn new(vertex_count: usize, edges: &'a [Edge]) -> Self {
        let mut starts = degrees(vertex_count + 1, edges);
        for vertex in 0..vertex_count {
            starts[vertex + 1] += starts[vertex];
        }
        let mut numbers = vec![0; 2 * edges.len()];
        for (end, &vertex) in edges.as_flattened().iter().enumerate().rev() {
            starts[vertex as usize] -= 1;
            numbers[starts[vertex as usize] as usize] = (end / 2) as u32;
        }
        Self { edges, starts, numbers }
    }

    pub fn degree(&self, vertex: u32) -> u32 {
        self.starts[vertex as usize + 1] - self.starts[vertex as usize]
    }

    /// The number of each edge at `vertex`, and its other end.
    pub fn at(&self, vertex: u32) -> impl Iterator<Item = (usize, u32)> {
        let range = self.starts[vertex as usize] as usize..self.starts[vertex as usize + 1] as usize;
        self.numbers[range].iter().map(move |&number| {
            let [a, b] = self.edges[number as usize];
            (number as usize, a ^ b ^ vertex)
        })
    }
}

/// A depth-first walk, so that a vertex's descendants follow it without a gap.
pub struct Walk {
    pub order: Vec<u32>,
    /// For each vertex, its parent. A root is its own, and a vertex that was not reached has [`NONE`].
    pub parents: Vec<u32>,
}

impl Walk {
    /// Walks from each of `roots` that no earlier one reached, unless it is loose.
    pub fn new(adjacency: &Adjacency, roots: impl IntoIterator<Item = u32>) -> Self {
        let vertex_count = adjacency.starts.len() - 1;
        let mut walk = Self { order: Vec::with_capacity(vertex_count), parents: vec![NONE; vertex_count] };
        let mut stack = Vec::new();
        for root in roots {
            if walk.parents[root as usize] != NONE || adjacency.degree(root) == 0 {
                continue;
            }
            walk.parents[root as usize] = root;
            stack.push(root);
            while let Some(vertex) = stack.pop() {
                walk.order.push(vertex);
                for (_, next) in adjacency.at(vertex) {
                    if walk.parents[next as usize] == NONE {
                        walk.parents[next as usize] = vertex;
                        stack.push(next);
                    }
                }
            }
        }
        walk
    }
}
