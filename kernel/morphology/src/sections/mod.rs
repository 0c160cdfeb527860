//! The area of an object in the plane that is normal to its skeleton, at each vertex.

mod cut;
mod flood;
mod mosaic;

use std::collections::BTreeSet;
use std::sync::{
    Mutex,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use cutout::Cutout;
use flood::Flood;
pub use mosaic::{Mosaic, TileBox};
use rayon::prelude::*;
use skeleton::{Label, Skeleton};

/// Neighbouring vertices read the same rows, so a thread takes this many at a time.
const BATCH: usize = 128;
/// A path bends to meet the next task's. So within a radius of a seam, its direction is averaged over this many radii.
const RADII_AT_SEAMS: f64 = 4.0;

/// The part of a plane that lies in a label and is connected to a vertex.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Section {
    /// In the resolution's unit, squared. It is 0 if the vertex lies outside its label.
    pub area: f32,
    /// Where it meets the bounds, and so may be too small: bits 0 to 5 are the low and high end of x, of y and of z.
    pub contacts: u8,
}

/// The sections of each skeleton's vertices, on the current rayon pool. Vertices are the cutout's voxel indices.
///
/// A plane's normal is the skeleton's direction, averaged over `window` vertices on either side.
pub fn cross_sections(
    cutout: &Cutout,
    resolution: [f64; 3],
    skeletons: &[(Label, &Skeleton)],
    window: u32,
) -> Vec<Vec<Section>> {
    let mut survey = Sections::new(resolution, skeletons, window, &[]);
    survey.measure(&Mosaic::alone(cutout), &|| false);
    survey.finish()
}

#[derive(Clone, Copy)]
struct Plane {
    label: u64,
    voxel: [i32; 3],
    normal: [f32; 3],
}

/// Sections that are being measured, while the labels beyond a cutout arrive.
pub struct Sections {
    resolution: [f64; 3],
    planes: Vec<(Plane, Option<Section>)>,
    vertex_counts: Vec<usize>,
}

impl Sections {
    /// Lays out the planes: see [`cross_sections`]. `seams` has the axis and index of each face that a task shares.
    pub fn new(resolution: [f64; 3], skeletons: &[(Label, &Skeleton)], window: u32, seams: &[(usize, i32)]) -> Self {
        let step = resolution.iter().sum::<f64>() / 3.0;
        let planes = skeletons.par_iter().flat_map_iter(|&(Label(label), skeleton)| {
            let window = |vertex: usize| {
                let (voxel, radius) =
                    (skeleton.vertices[vertex], skeleton.radii.get(vertex).map_or(0.0, |&it| it.into()));
                let is_near =
                    |&(axis, at): &(usize, i32)| f64::from(voxel[axis].abs_diff(at)) * resolution[axis] < radius;
                let least = if seams.iter().any(is_near) { RADII_AT_SEAMS * radius / step } else { 0.0 };
                (window as usize).max(least as usize)
            };
            let normals = skeleton.directions(skeleton.locator(resolution.map(|size| size as f32)), window);
            let planes = skeleton.vertices.iter().zip(normals);
            planes.map(move |(voxel, normal)| (Plane { label, voxel: *voxel, normal }, None))
        });
        let vertex_counts = skeletons.iter().map(|(_, skeleton)| skeleton.vertices.len()).collect();
        Self { resolution, planes: planes.collect(), vertex_counts }
    }

    /// Measures each section that the mosaic holds whole, and returns the tiles that the others run into.
    pub fn measure(&mut self, mosaic: &Mosaic, is_cancelled: &(dyn Fn() -> bool + Sync)) -> BTreeSet<TileBox> {
        let mut open: Vec<_> = self.planes.iter_mut().filter(|(_, section)| section.is_none()).collect();
        let (batches, next): (Vec<_>, _) = (open.chunks_mut(BATCH).map(Mutex::new).collect(), AtomicUsize::new(0));
        let lacking = (0..rayon::current_num_threads().min(batches.len())).into_par_iter().flat_map_iter(|_| {
            let mut flood = Flood::new(mosaic, self.resolution);
            while let Some(batch) = batches.get(next.fetch_add(1, Relaxed)).filter(|_| !is_cancelled()) {
                for (plane, section) in batch.lock().expect("each batch has one thread").iter_mut() {
                    *section = flood.measure(plane);
                }
            }
            flood.lacking
        });
        lacking.collect()
    }

    /// The labels of the sections that are not measured yet, sorted.
    pub fn open_labels(&self) -> Vec<u64> {
        let open = self.planes.iter().filter(|(_, section)| section.is_none());
        open.map(|(plane, _)| plane.label).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// The sections of each skeleton's vertices.
    pub fn finish(self) -> Vec<Vec<Section>> {
        let mut sections = self.planes.into_iter().map(|(_, section)| section.unwrap_or_default());
        self.vertex_counts.into_iter().map(|count| sections.by_ref().take(count).collect()).collect()
    }
}
