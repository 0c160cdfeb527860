//! Neuroglancer's skeleton encoding.
//!
//! See <https://github.com/google/neuroglancer/blob/master/src/datasource/precomputed/skeletons.md>.

use crate::{Point, Skeleton};

impl<P: Copy> Skeleton<P> {
    /// Encodes the skeleton, with `radius` as its first vertex attribute. Further attributes may be appended.
    pub fn to_precomputed(&self, locate: impl Fn(&P) -> Point) -> Vec<u8> {
        let (points, Self { edges, radii, .. }) = (self.points(locate), self);
        let mut words = Vec::with_capacity(2 + 4 * points.len() + 2 * edges.len());
        words.extend([points.len(), edges.len()].map(|count| (count as u32).to_le_bytes()));
        words.extend(points.as_flattened().iter().map(|value| value.to_le_bytes()));
        words.extend(edges.as_flattened().iter().map(|vertex| vertex.to_le_bytes()));
        words.extend(radii.iter().map(|radius| radius.to_le_bytes()));
        words.into_flattened()
    }
}

impl Skeleton<Point> {
    /// Decodes a skeleton whose radii follow attributes of `before_radius` bytes a vertex. Without that, they are 0.
    /// `None` if it is cut off, or an edge names no vertex.
    pub fn from_precomputed(bytes: &[u8], before_radius: Option<usize>) -> Option<Self> {
        let (&[vertex_count, edge_count], words) = bytes.as_chunks::<4>().0.split_first_chunk()?;
        let [vertex_count, edge_count] = [vertex_count, edge_count].map(u32::from_le_bytes);
        let (vertices, words) = words.split_at_checked(3 * vertex_count as usize)?;
        let edges = words.get(..2 * edge_count as usize)?;
        let radii = match before_radius {
            Some(skipped) => {
                let attributes = &bytes[8 + 4 * (vertices.len() + edges.len())..];
                let radii = attributes.get(skipped.checked_mul(vertex_count as usize)?..)?.as_chunks().0;
                radii.get(..vertex_count as usize)?.iter().copied().map(f32::from_le_bytes).collect()
            }
            None => vec![0.0; vertex_count as usize],
        };
        let skeleton = Self {
            vertices: vertices.as_chunks().0.iter().map(|point| point.map(f32::from_le_bytes)).collect(),
            radii,
            edges: edges.as_chunks().0.iter().map(|edge| edge.map(u32::from_le_bytes)).collect(),
        };
        skeleton.edges.as_flattened().iter().all(|&vertex| vertex < vertex_count).then_some(skeleton)
    }
}
