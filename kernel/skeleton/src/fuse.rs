//! Puts one label's pieces together where they share a vertex on a seam.

use std::ops::Range;

use crate::graph::{self, Sets};
use crate::packed::{Cutout, Record};
use crate::{Marks, Skeleton, Voxel};

/// One label's pieces as one graph, which may have cycles and loose vertices.
#[derive(Default)]
pub struct Fused {
    /// The graph, in the volume's voxel indices.
    pub skeleton: Skeleton,
    pub(crate) parts: Vec<Part>,
    /// Each vertex that several pieces had, and so is no piece's free tip.
    pub(crate) shared: Vec<u32>,
    pub(crate) shore: Vec<Voxel>,
    /// Whether every object was dust.
    pub is_dust: bool,
    /// Notes on the vertices as they were fused, before any mending.
    pub marks: Marks,
}

/// What is known of the vertices that came from one piece.
pub(crate) struct Part {
    pub vertices: Range<usize>,
    pub voxels: u64,
    /// The first part of the same object.
    pub object: u32,
    /// The centre of its soma.
    pub hub: Option<u32>,
    pub cutout: Option<Cutout>,
}

impl Fused {
    /// Fuses the records in `bytes`, and drops each object that has at most `dust_threshold` voxels in all its
    /// pieces. `None` if a record is malformed.
    pub fn new(mut bytes: &[u8], dust_threshold: u64) -> Option<Self> {
        let mut fused = Self::default();
        while !bytes.is_empty() {
            let record @ Record { voxels, is_soma, cutout, .. } = Record::take(&mut bytes)?;
            let first = fused.skeleton.vertices.len();
            record.unpack(&mut fused.skeleton)?;
            record.unpack_shore(&mut fused.shore)?;
            let vertices = first..fused.skeleton.vertices.len();
            fused.marks.append(record.marks()?, first, vertices.len())?;
            let hub = (is_soma && !vertices.is_empty()).then_some(first as u32);
            fused.parts.push(Part { vertices, voxels, object: 0, hub, cutout });
        }
        let on_seams = fused.vertices_on_seams();
        fused.drop_dust(&on_seams, dust_threshold);
        fused.unite_twins(&on_seams);
        Some(fused)
    }

    /// The voxels of all its objects.
    pub fn voxels(&self) -> u64 {
        self.parts.iter().fold(0, |sum, part| sum.saturating_add(part.voxels))
    }

    /// Each vertex on a seam with its number and its part's, sorted so that twins are together.
    fn vertices_on_seams(&self) -> Vec<(Voxel, u32, u32)> {
        let mut found = Vec::new();
        for (number, part) in self.parts.iter().enumerate() {
            let Some(cutout) = part.cutout else { continue };
            for (vertex, &voxel) in part.vertices.clone().zip(&self.skeleton.vertices[part.vertices.clone()]) {
                if cutout.steps_to_seams(voxel).contains(&0) {
                    found.push((voxel, vertex as u32, number as u32));
                }
            }
        }
        found.sort_unstable();
        found
    }

    fn drop_dust(&mut self, on_seams: &[(Voxel, u32, u32)], threshold: u64) {
        let mut objects = Sets::new(self.parts.len());
        for twins in on_seams.windows(2).filter(|pair| pair[0].0 == pair[1].0) {
            objects.unite([twins[0].2, twins[1].2]);
        }
        let mut voxels = vec![0_u64; self.parts.len()];
        for (number, part) in self.parts.iter_mut().enumerate() {
            part.object = objects.find(number as u32);
            let total = &mut voxels[part.object as usize];
            *total = total.saturating_add(part.voxels);
        }
        let is_dust: Vec<_> = self.parts.iter().map(|part| voxels[part.object as usize] <= threshold).collect();
        self.is_dust = !is_dust.contains(&false);
        if is_dust.contains(&true) {
            // The edges are still in the order of their parts.
            let mut part = 0;
            self.skeleton.edges.retain(|edge| {
                while self.parts[part].vertices.end <= edge[1] as usize {
                    part += 1;
                }
                !is_dust[part]
            });
        }
    }

    /// Moves every edge of a vertex to the first of its twins.
    fn unite_twins(&mut self, on_seams: &[(Voxel, u32, u32)]) {
        if on_seams.is_empty() {
            return;
        }
        let Skeleton { vertices, radii, edges } = &mut self.skeleton;
        let mut firsts = vec![graph::NONE; vertices.len()];
        for twins in on_seams.chunk_by(|a, b| a.0 == b.0).filter(|twins| twins.len() > 1) {
            // Each task missed the surface beyond its own faces, so the least radius is the true one.
            let radius = twins.iter().map(|twin| radii[twin.1 as usize]).fold(f32::MAX, f32::min);
            self.shared.push(twins[0].1);
            for twin in twins {
                (firsts[twin.1 as usize], radii[twin.1 as usize]) = (twins[0].1, radius);
            }
        }
        for hub in self.parts.iter_mut().filter_map(|part| part.hub.as_mut()) {
            *hub = firsts[*hub as usize].min(*hub);
        }
        // An edge between two shared vertices may have come from both sides.
        let mut shared = Vec::new();
        edges.retain_mut(|edge| match edge.map(|vertex| firsts[vertex as usize]) {
            [graph::NONE, graph::NONE] => true,
            [a, graph::NONE] => {
                edge[0] = a;
                true
            }
            [graph::NONE, b] => {
                edge[1] = b;
                true
            }
            [a, b] => {
                shared.extend((a != b).then_some([a.min(b), a.max(b)]));
                false
            }
        });
        shared.sort_unstable();
        shared.dedup();
        edges.extend(shared);
    }
}
