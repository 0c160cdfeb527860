//! A segmentation in memory, and all that is computed from one.

use std::sync::atomic::{AtomicUsize, Ordering};

use cutout::{Cutout, CutoutVoxel};
use morphology::Filling;
use morphology::sections::{Mosaic, Sections};
use pyo3::{buffer::PyUntypedBuffer, prelude::*, types::PyByteArray};
use skeleton::{Label, Skeleton, VolumeVoxel};
use teasar::{Params, Request, Skeletonizer};

use crate::{arrays, errors, skeletons, waiting};

type Bytes<'py> = Bound<'py, PyByteArray>;
/// A tree's vertices, radii and edges.
type Tree<'py> = (Bytes<'py>, Bytes<'py>, Bytes<'py>);

/// The settings of `skeletonize`, from a dictionary with these keys.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct TeasarArguments {
    scale: f32,
    r#const: f32,
    pdrf_scale: f32,
    pdrf_exponent: f32,
    soma_detection_threshold: f32,
    soma_acceptance_threshold: f32,
    soma_invalidation_scale: f32,
    soma_invalidation_const: f32,
    max_paths: Option<u32>,
    dust_threshold: u64,
    fix_branching: bool,
    fix_borders: bool,
    extra_targets_before: Vec<CutoutVoxel>,
    extra_targets_after: Vec<CutoutVoxel>,
}

/// Labels as runs.
#[pyclass(module = "skelfleet._native")]
pub struct Labels {
    cutout: Cutout,
    resolution: [f64; 3],
    threads: usize,
}

#[pymethods]
impl Labels {
    #[new]
    fn new(py: Python, array: &Bound<PyAny>, resolution: [f64; 3], threads: usize) -> PyResult<Self> {
        teasar::voxel_size(resolution).map_err(errors::of_teasar)?;
        let buffer = PyUntypedBuffer::get(array)?;
        let dense = arrays::dense(&buffer)?;
        Ok(Self { cutout: py.detach(|| dense.to_cutout()).map_err(errors::input)?, resolution, threads })
    }

    fn keep_only(&mut self, py: Python, mut labels: Vec<u64>) {
        labels.sort_unstable();
        py.detach(|| self.cutout.keep_only(&labels));
    }

    fn fill_holes(&mut self, py: Python) {
        py.detach(|| morphology::fill_holes(&mut self.cutout, Filling::Enclosed));
    }

    fn fix_avocados(&mut self, py: Python, soma_detect: f32) {
        py.detach(|| morphology::fix_avocados(&mut self.cutout, self.resolution, soma_detect));
    }

    /// `graph` is of native 32-bit integers.
    fn part_contacts(&mut self, py: Python, graph: &Bound<PyAny>) -> PyResult<()> {
        let buffer = PyUntypedBuffer::get(graph)?;
        let graph = arrays::dense(&buffer)?;
        if graph.shape != self.cutout.shape() || graph.element.bytes != 4 {
            return Err(errors::input("voxel_graph must have the shape of the labels"));
        }
        let steps_from = |voxel| bytemuck::pod_read_unaligned(&graph.bytes[graph.offset(voxel)..][..4]);
        self.cutout = py.detach(|| teasar::part_contacts(&self.cutout, steps_from)).map_err(errors::of_teasar)?;
        Ok(())
    }

    /// Each label and its skeleton, and how many objects were noise. `report` is called now and then with the share that is done.
    fn skeletonize<'py>(
        &self,
        py: Python<'py>,
        tracing: TeasarArguments,
        report: Bound<PyAny>,
    ) -> PyResult<(Vec<(u64, Tree<'py>)>, usize)> {
        let params = Params {
            scale: tracing.scale,
            constant: tracing.r#const,
            pdrf_scale: tracing.pdrf_scale,
            pdrf_exponent: tracing.pdrf_exponent,
            soma_detect: tracing.soma_detection_threshold,
            soma_accept: tracing.soma_acceptance_threshold,
            soma_scale: tracing.soma_invalidation_scale,
            soma_const: tracing.soma_invalidation_const,
            dust_threshold: tracing.dust_threshold,
            max_paths: tracing.max_paths,
        };
        let (progress, noisy_objects) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let request = Request {
            fix_branching: tracing.fix_branching,
            fix_borders: tracing.fix_borders,
            targets_before: &tracing.extra_targets_before,
            targets_after: &tracing.extra_targets_after,
            progress: Some(&progress),
            noisy_objects: Some(&noisy_objects),
            ..Request::new(&self.cutout, self.resolution, &params)
        };
        let tick = || report.call1((progress.load(Ordering::Relaxed) as f64 / 1000.0,)).map(drop);
        let skeletons = waiting::on_threads(py, self.threads, Some(&tick), |cancel| {
            let request = Request { is_cancelled: &|| cancel.is_cancelled(), ..request };
            let pieces = Skeletonizer::default().skeletonize(&request).map_err(errors::of_teasar)?;
            teasar::assemble(&request, pieces, None, 0.0).map_err(errors::of_teasar)
        })?;
        let trees = skeletons.iter().map(|(label, finished)| (label.0, self.tree(py, &finished.skeleton)));
        Ok((trees.collect(), noisy_objects.into_inner()))
    }

    fn connect<'py>(
        &self,
        py: Python<'py>,
        ends: [CutoutVoxel; 2],
        pdrf_scale: f32,
        pdrf_exponent: f32,
    ) -> PyResult<Tree<'py>> {
        let params = Params { pdrf_scale, pdrf_exponent, ..Params::default() };
        let path = waiting::on_threads(py, self.threads, None, |cancel| {
            let request = Request {
                is_cancelled: &|| cancel.is_cancelled(),
                ..Request::new(&self.cutout, self.resolution, &params)
            };
            Skeletonizer::default().connect(&request, ends[0], ends[1]).map_err(errors::of_teasar)
        })?;
        Ok(self.tree(py, &path))
    }

    /// The areas and contacts of skeletons, each given as its label, voxels and edges.
    fn cross_sections<'py>(
        &self,
        py: Python<'py>,
        skeletons: Vec<(u64, Vec<u8>, Vec<u8>)>,
        window: u32,
    ) -> PyResult<Vec<(Bytes<'py>, Bytes<'py>)>> {
        let parse = |(label, voxels, edges): &(u64, Vec<u8>, Vec<u8>)| {
            let voxels = arrays::values(voxels);
            let radii = vec![0.0; voxels.len()];
            Ok((Label(*label), skeletons::checked(voxels, radii, edges)?))
        };
        let skeletons = skeletons.iter().map(parse).collect::<PyResult<Vec<_>>>()?;
        let skeletons: Vec<_> = skeletons.iter().map(|(label, skeleton)| (*label, skeleton)).collect();
        let sections = waiting::on_threads(py, self.threads, None, |cancel| {
            let mut survey = Sections::new(self.resolution, &skeletons, window, &[]);
            survey.measure(&Mosaic::alone(&self.cutout), &|| cancel.is_cancelled());
            Ok(survey.finish())
        })?;
        let columns =
            sections.iter().map(|sections| sections.iter().map(|section| (section.area, section.contacts)).unzip());
        Ok(columns
            .map(|(areas, contacts): (Vec<_>, Vec<_>)| (arrays::bytes(py, &areas), arrays::bytes(py, &contacts)))
            .collect())
    }

    /// The voxels of each pair that touches.
    fn touching_voxels<'py>(&self, py: Python<'py>) -> Bytes<'py> {
        let pairs = py.detach(|| morphology::touching_voxels(&self.cutout));
        arrays::bytes(py, &pairs.iter().map(|pair| pair.map(|voxel| voxel.map(|at| at as u32))).collect::<Vec<_>>())
    }

    /// Each voxel's nearest seed. Seeds are given as labels with their voxels.
    fn nearest_seeds<'py>(&self, py: Python<'py>, seeds: Vec<(u64, Vec<u8>)>) -> Bytes<'py> {
        let of_label = |(label, voxels): (u64, Vec<u8>)| {
            arrays::values::<VolumeVoxel>(&voxels).into_iter().map(move |voxel| (label, voxel.map(|at| at as usize)))
        };
        let seeds: Vec<_> = seeds.into_iter().flat_map(of_label).collect();
        arrays::bytes(py, &py.detach(|| morphology::nearest_seeds(&self.cutout, &seeds, self.resolution)))
    }

    /// For each label and point, the label's nearest voxel.
    fn nearest_voxels(&self, py: Python, points: Vec<(u64, [f64; 3])>) -> Vec<Option<CutoutVoxel>> {
        py.detach(|| morphology::nearest_voxels(&self.cutout, &points))
    }
}

impl Labels {
    /// Vertices are index × resolution, with no shift to the voxel's centre.
    fn tree<'py>(&self, py: Python<'py>, skeleton: &Skeleton) -> Tree<'py> {
        let place = |voxel: &VolumeVoxel| [0, 1, 2].map(|axis| voxel[axis] as f32 * self.resolution[axis] as f32);
        let vertices: Vec<_> = skeleton.vertices.iter().map(place).collect();
        (arrays::bytes(py, &vertices), arrays::bytes(py, &skeleton.radii), arrays::bytes(py, &skeleton.edges))
    }
}
