//! Removes what only the cut into tasks put there, so that a fused object looks as one task would have traced it.

mod cover;
mod links;
mod retrace;
mod routes;
mod soma;

use rstar::RTree;
use serde::{Deserialize, Serialize};

use crate::fuse::Part;
use crate::{Fused, Point, Skeleton, Voxel, graph, nearby};

/// The forge's settings that decide what one task would have traced where several did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tracing {
    /// A path covers a ball of radius `scale` × depth + `constant` around each vertex.
    pub scale: f32,
    /// See [`Self::scale`].
    pub constant: f32,
    /// A soma's hub covers a ball of radius `soma_scale` × depth + `soma_const`.
    pub soma_scale: f32,
    /// See [`Self::soma_scale`].
    pub soma_const: f32,
    /// An object of at most this many voxels, over all tasks, is dust.
    pub dust_threshold: u64,
}

/// What the steps know of each vertex.
struct Scene<'a> {
    tracing: &'a Tracing,
    voxels: &'a [Voxel],
    points: &'a [Point],
    radii: &'a [f32],
    parts: &'a [Part],
    part_of: &'a [u32],
    /// Whether a task ended a path here for some reason other than a seam.
    is_traced_tip: &'a [bool],
}

impl Scene<'_> {
    fn part(&self, vertex: u32) -> &Part {
        &self.parts[self.part_of[vertex as usize] as usize]
    }

    fn distance(&self, a: u32, b: u32) -> f32 {
        graph::length(self.points, [a, b])
    }

    /// Whether two vertices' spheres overlap, so that no gap in the object parts them.
    fn touch(&self, a: u32, b: u32) -> bool {
        self.distance(a, b) < self.radii[a as usize] + self.radii[b as usize]
    }

    /// The outer face of the job that a task traced a path to, ending here, as its axis and index.
    fn target_face(&self, vertex: u32) -> Option<(usize, i32)> {
        if !self.is_traced_tip[vertex as usize] {
            return None;
        }
        self.part(vertex).cutout.as_ref()?.faces(false).find(|&face| self.is_on(face, vertex))
    }

    fn is_on_seam(&self, vertex: u32) -> bool {
        self.part(vertex).cutout.is_some_and(|cutout| cutout.steps_to_seams(self.voxels[vertex as usize]).contains(&0))
    }

    fn is_on(&self, (axis, index): (usize, i32), vertex: u32) -> bool {
        self.voxels[vertex as usize].0[axis] == index
    }

    fn soma_radius(&self, hub: u32) -> f32 {
        self.tracing.soma_scale * self.radii[hub as usize] + self.tracing.soma_const
    }
}

impl Fused {
    /// Corrects the radii near seams, gives a cut soma one hub, breaks the cycles that fusing closed, and removes
    /// the branches that the rest of their object covers.
    pub fn mend(&mut self, resolution: [f32; 3], tracing: &Tracing) {
        if self.shared.is_empty() {
            return;
        }
        let locate = self.skeleton.locator(resolution);
        let points = &self.skeleton.points(locate);
        let shore = std::mem::take(&mut self.shore).iter().map(locate).collect();
        let mut near_seams = self.near_seams(resolution);
        correct_radii(points, &mut self.skeleton.radii, &near_seams, &RTree::bulk_load(shore));

        let Skeleton { vertices: voxels, radii, edges } = &mut self.skeleton;
        let mut part_of = vec![0; voxels.len()];
        for (number, part) in self.parts.iter().enumerate() {
            part_of[part.vertices.clone()].fill(number as u32);
        }
        let mut degrees = graph::degrees(voxels.len(), edges);
        let mut is_traced_tip: Vec<_> = degrees.iter().map(|&degree| degree == 1).collect();
        for &vertex in &self.shared {
            is_traced_tip[vertex as usize] = false;
        }
        let (parts, part_of, is_traced_tip) = (&self.parts, &part_of, &is_traced_tip);
        let scene = Scene { tracing, voxels, points, radii, parts, part_of, is_traced_tip };
        let hubs = soma::unite_hubs(&scene, edges);
        if !hubs.is_empty() {
            degrees = graph::degrees(voxels.len(), edges);
        }
        near_seams.retain(|&vertex| degrees[vertex as usize] > 0 && !hubs.contains(&vertex));
        drop(degrees);
        for link in retrace::retrace(&scene, &hubs, edges, links::find(&scene, &near_seams)) {
            links::draw(&mut self.skeleton, link);
        }
    }

    /// The vertices whose spheres reach a seam.
    fn near_seams(&self, resolution: [f32; 3]) -> Vec<u32> {
        let mut near_seams = Vec::new();
        for (part, cutout) in self.parts.iter().filter_map(|part| Some((part, part.cutout?))) {
            let is_near = |&vertex: &usize| {
                let steps = cutout.steps_to_seams(self.skeleton.vertices[vertex]);
                (0..3).any(|axis| steps[axis] as f32 * resolution[axis] <= self.skeleton.radii[vertex])
            };
            near_seams.extend(part.vertices.clone().filter(is_near).map(|vertex| vertex as u32));
        }
        near_seams
    }
}

/// A task measured depth to the surface on its own side, and the other side's may be nearer.
fn correct_radii(points: &[Point], radii: &mut [f32], near_seams: &[u32], shore: &RTree<Point>) {
    let is_next = |&a: &u32, &b: &u32| graph::length(points, [a, b]) <= radii[a as usize] + radii[b as usize];
    let mut candidates: Vec<Point> = Vec::new();
    for run in nearby::runs(near_seams, is_next).collect::<Vec<_>>() {
        candidates.clear();
        candidates.extend(shore.locate_in_envelope(nearby::bounds(points, run, |vertex| radii[vertex as usize])));
        for &vertex in run {
            let squares = candidates.iter().map(|&point| graph::squared_distance(point, points[vertex as usize]));
            radii[vertex as usize] = radii[vertex as usize].min(squares.fold(f32::INFINITY, f32::min).sqrt());
        }
    }
}
