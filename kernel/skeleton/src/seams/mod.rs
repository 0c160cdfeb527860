//! Removes what only the cut into tasks put there, so that a fused object looks as one task would have traced it.

mod cover;
mod links;
mod retrace;
mod routes;
mod twigs;

use foldhash::HashSet;
use rstar::RTree;

use crate::fuse::Part;
use crate::{Fused, Point, Skeleton, Tracing, VolumeVoxel, giants, graph, nearby};

/// What the steps know of each vertex.
struct Scene<'a> {
    tracing: &'a Tracing,
    voxels: &'a [VolumeVoxel],
    points: &'a [Point],
    radii: &'a [f32],
    parts: &'a [Part],
    part_of: &'a [u32],
    /// Whether a task ended a path here for some reason other than a seam.
    is_traced_tip: &'a [bool],
    /// The hubs of somata, in ascending order.
    hubs: &'a [u32],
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
        self.is_traced_tip[vertex as usize].then(|| self.outer_face(vertex))?
    }

    fn outer_face(&self, vertex: u32) -> Option<(usize, i32)> {
        self.part(vertex).cutout.as_ref()?.faces(false).find(|&face| self.is_on(face, vertex))
    }

    fn is_hub(&self, vertex: u32) -> bool {
        self.hubs.binary_search(&vertex).is_ok()
    }

    fn is_on_seam(&self, vertex: u32) -> bool {
        self.part(vertex).cutout.is_some_and(|cutout| cutout.steps_to_seams(self.voxels[vertex as usize]).contains(&0))
    }

    fn is_on(&self, (axis, index): (usize, i32), vertex: u32) -> bool {
        self.voxels[vertex as usize][axis] == index
    }
}

impl Fused {
    /// Corrects the radii near seams, breaks the cycles that fusing closed, and removes the branches that the rest of
    /// their object covers.
    pub(crate) fn repair_seams(&mut self) {
        if self.shared.is_empty() && self.hubs.is_empty() {
            return;
        }
        let locate = self.locator();
        let points = &self.skeleton.points(locate);
        let surface = RTree::bulk_load(std::mem::take(&mut self.surface).iter().map(locate).collect());
        self.measure_filled_cutouts(points, &surface);
        let mut near_seams = self.near_seams();
        correct_radii(points, &mut self.skeleton.radii, &near_seams, &surface);
        // The rest follows paths voxel by voxel.
        if self.is_coarse {
            return giants::open_loops(points, &mut self.skeleton.edges);
        }

        let Skeleton { vertices: voxels, radii, edges } = &mut self.skeleton;
        let mut part_of = vec![0; voxels.len()];
        for (number, part) in self.parts.iter().enumerate() {
            part_of[part.vertices.clone()].fill(number as u32);
        }
        let degrees = graph::degrees(voxels.len(), edges);
        let mut is_traced_tip: Vec<_> = degrees.iter().map(|&degree| degree == 1).collect();
        for &vertex in &self.shared {
            is_traced_tip[vertex as usize] = false;
        }
        let (parts, part_of, is_traced_tip) = (&self.parts, &part_of, &is_traced_tip);
        let scene =
            Scene { tracing: &self.tracing, voxels, points, radii, parts, part_of, is_traced_tip, hubs: &self.hubs };
        near_seams.retain(|&vertex| degrees[vertex as usize] > 0);
        let cells: HashSet<_> = self.hubs.iter().map(|&hub| scene.part(hub).object).collect();
        let in_cells = parts.iter().filter(|part| cells.contains(&part.object)).flat_map(|part| part.vertices.clone());
        let is_on_neurite = |&vertex: &u32| degrees[vertex as usize] > 0 && !scene.is_hub(vertex);
        let mut tubes: Vec<_> = in_cells.map(|vertex| vertex as u32).filter(is_on_neurite).collect();
        drop(degrees);
        let mut links = Vec::new();
        if !self.shared.is_empty() {
            links = retrace::retrace(&scene, edges, links::find(&scene, &near_seams));
            edges.extend(&links);
        }
        let voxel_side = self.resolution.into_iter().fold(f32::MAX, f32::min);
        tubes.extend(twigs::tubes_along_seams(&scene, &near_seams, edges, voxel_side));
        twigs::remove(&scene, &tubes, edges);
        // The links that are left are still the last edges.
        let (links, mut kept_links): (HashSet<_>, _) = (links.into_iter().collect(), Vec::new());
        while let Some(link) = edges.pop_if(|edge| links.contains(edge)) {
            kept_links.push(link);
        }
        kept_links.into_iter().for_each(|link| links::draw(&mut self.skeleton, link));
    }

    /// A task that the label fills saw no surface, and measured to its own faces instead.
    fn measure_filled_cutouts(&mut self, points: &[Point], surface: &RTree<Point>) {
        for part in
            self.parts.iter().filter(|part| part.cutout.is_some_and(|it| it.own_voxels().count() == part.voxels))
        {
            for vertex in part.vertices.clone() {
                if let Some(&nearest) = surface.nearest_neighbor(points[vertex]) {
                    self.skeleton.radii[vertex] = graph::squared_distance(nearest, points[vertex]).sqrt();
                }
            }
        }
    }

    /// The vertices whose spheres reach a seam.
    fn near_seams(&self) -> Vec<u32> {
        let mut near_seams = Vec::new();
        for (part, cutout) in self.parts.iter().filter_map(|part| Some((part, part.cutout?))) {
            let is_near = |&vertex: &usize| {
                let steps = cutout.steps_to_seams(self.skeleton.vertices[vertex]);
                (0..3).any(|axis| steps[axis] as f32 * self.resolution[axis] <= self.skeleton.radii[vertex])
            };
            near_seams.extend(part.vertices.clone().filter(is_near).map(|vertex| vertex as u32));
        }
        near_seams
    }
}

/// A task measured depth to the surface on its own side, and the other side's may be nearer.
fn correct_radii(points: &[Point], radii: &mut [f32], near_seams: &[u32], surface: &RTree<Point>) {
    let is_next = |&a: &u32, &b: &u32| graph::length(points, [a, b]) <= radii[a as usize] + radii[b as usize];
    let mut candidates: Vec<Point> = Vec::new();
    for run in nearby::runs(near_seams, is_next).collect::<Vec<_>>() {
        candidates.clear();
        candidates.extend(surface.locate_in_envelope(nearby::bounds(points, run, |vertex| radii[vertex as usize])));
        for &vertex in run {
            let squares = candidates.iter().map(|&point| graph::squared_distance(point, points[vertex as usize]));
            radii[vertex as usize] = radii[vertex as usize].min(squares.fold(f32::INFINITY, f32::min).sqrt());
        }
    }
}
