//! The SWC format: <https://swc-specification.readthedocs.io>.

use crate::Rooted;

impl Rooted<'_> {
    /// The [nodes](Self::nodes) as SWC, in a unit of this name and this many nanometres. The soma has type 1, and all else 0.
    pub fn to_swc(&self, spacing: f32, (unit, nanometres): (&str, f32)) -> String {
        let (mut text, mut integer) =
            (format!("# id type x y z radius parent; lengths in {unit}\n"), itoa::Buffer::new());
        for (node, id) in self.nodes(spacing).into_iter().zip(1_u32..) {
            let ([x, y, z], radius) =
                (self.skeleton.vertices[node.vertex as usize], self.skeleton.radii[node.vertex as usize]);
            text.push_str(integer.format(id));
            text.push_str(if node.is_soma { " 1 " } else { " 0 " });
            for number in [x, y, z, radius] {
                text.push_str(ryu::Buffer::new().format(number / nanometres));
                text.push(' ');
            }
            text.push_str(integer.format(node.parent));
            text.push('\n');
        }
        text
    }
}
