//! The SWC format: <https://swc-specification.readthedocs.io>.

use std::fmt::Write;

use crate::graph::{self, Adjacency, Walk};
use crate::{Point, Skeleton};

const UNDEFINED: u8 = 0;
const SOMA: u8 = 1;

impl Skeleton<Point> {
    /// The skeleton as SWC, with ids from 1 and parents first. A cycle loses one edge.
    ///
    /// The root is the widest vertex if its radius exceeds `soma_radius`. Each other tree starts at its widest tip.
    /// Between tips and forks, vertices less than `spacing` of cable after the last one are left out.
    pub fn to_swc(&self, soma_radius: f32, spacing: f32) -> String {
        let Self { vertices, radii, edges } = self;
        let adjacency = Adjacency::new(vertices.len(), edges);
        let all = || 0..vertices.len() as u32;
        let wider_first = |a: &u32, b: &u32| radii[*b as usize].total_cmp(&radii[*a as usize]);
        let soma = all().min_by(wider_first).filter(|&widest| radii[widest as usize] > soma_radius);
        let Walk { order, parents } = self.walk_from_roots(&adjacency, soma.into_iter());

        let mut text = String::from("# id type x y z radius parent; lengths in nm\n");
        // For each vertex, the id of the last one written on the way to it, and the cable since.
        let mut written = vec![(-1_i64, 0.0); vertices.len()];
        let mut id = 0;
        for vertex in order.into_iter().chain(all().filter(|&vertex| adjacency.degree(vertex) == 0)) {
            let parent = if adjacency.degree(vertex) == 0 { vertex } else { parents[vertex as usize] };
            let (parent_id, cable) = written[parent as usize];
            let cable = cable + graph::length(vertices, [parent, vertex]);
            written[vertex as usize] = (parent_id, cable);
            if parent == vertex || adjacency.degree(vertex) != 2 || cable >= spacing {
                id += 1;
                written[vertex as usize] = (id, 0.0);
                let ([x, y, z], radius) = (vertices[vertex as usize], radii[vertex as usize]);
                let kind = if soma == Some(vertex) { SOMA } else { UNDEFINED };
                let mut integer = itoa::Buffer::new();
                text.push_str(integer.format(id));
                write!(text, " {kind} ").expect("memory takes every write");
                for number in [x, y, z, radius] {
                    text.push_str(ryu::Buffer::new().format(number));
                    text.push(' ');
                }
                text.push_str(integer.format(parent_id));
                text.push('\n');
            }
        }
        text
    }
}
