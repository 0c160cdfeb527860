//! Splits one label into objects, drops the dust, and has the rest traced.

use std::cmp::Reverse;

use cutout::Cutout;
use fearless_simd::{Level, dispatch};
use foldhash::HashMap;
use skeleton::{Label, Piece, Skeleton, Voxel};

use crate::{
    Error, Params, Request,
    depth::{Depth, Depths, Source},
    extent::Extent,
    graph::{Graph, NodeId},
    nodes::{self, Share},
    soma::{self, Filled},
    trace::{Brief, Reason, Scene, Target, Tracer},
};

/// What all the labels of a cutout share.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub level: Level,
    pub request: &'a Request<'a>,
    /// The request's cutout after selection.
    pub cutout: &'a Cutout,
    pub size: [f32; 3],
}

/// An object that has been traced, or one that must wait until its depth can be measured again.
pub enum Outcome {
    Traced(Piece),
    Hollow(Hollow),
}

/// A deep object with voids.
pub struct Hollow {
    label: Label,
    extent: Extent,
    filled: Filled,
    targets: Vec<Target>,
}

/// One thread's buffers.
#[derive(Default)]
pub struct Bench {
    graph: Graph,
    tracer: Tracer,
    /// For each node, the number of its object, from 1.
    object_of: Vec<u32>,
}

impl Bench {
    /// Traces every object of one label.
    pub fn trace_label(
        &mut self,
        setting: Setting,
        depths: Depths,
        shares: &[Share],
        targets: &[Target],
    ) -> Result<Vec<Outcome>, Error> {
        let Setting { request, cutout, .. } = setting;
        let Self { graph, tracer, object_of } = self;
        let (id, label) = (shares[0].0, Label(cutout.label(shares[0].0)));
        let scene = begin(graph, tracer, setting, depths, shares)?;
        let graph = scene.graph;
        object_of.clear();
        object_of.resize(graph.nodes.len(), 0);

        let mut targets_of = HashMap::<NodeId, Vec<usize>>::default();
        for (rank, target) in targets.iter().enumerate() {
            targets_of.entry(scene.node_of(target.voxel)).or_default().push(rank);
        }
        let mut starts =
            targets.iter().filter(|target| target.is_on_border()).map(|target| scene.node_of(target.voxel));
        let mut outcomes = Vec::new();
        let mut inner_starts = None;
        for number in 1.. {
            let start = starts.next().or_else(|| inner_starts.get_or_insert_with(|| unfound(graph, tracer)).pop());
            let Some(start) = start else { break };
            request.check_cancelled()?;
            if !tracer.find_object(scene, start) {
                continue;
            }
            let extent = Extent::of(graph, tracer.object(), request);
            if extent.voxels <= request.params.dust_threshold && !extent.is_on_seam {
                continue;
            }
            tracer.object().iter().for_each(|&node| object_of[node as NodeId] = number);
            let mut ranks: Vec<_> =
                tracer.object().iter().filter_map(|&node| targets_of.get(&(node as NodeId))).flatten().collect();
            ranks.sort_unstable();
            let targets: Vec<_> = ranks.into_iter().map(|&rank| targets[rank]).collect();

            let deepest = scene.deepest(tracer.object().iter().map(|&node| node as NodeId));
            let is_deep = deepest.1 > request.params.soma_detect;
            let holds = |voxel| graph.node_at(voxel).is_some_and(|node| object_of[node] == number);
            if is_deep && let Some(filled) = soma::fill(cutout, id, &extent, holds)? {
                outcomes.push(Outcome::Hollow(Hollow { label, extent, filled, targets }));
            } else {
                let is_soma = is_deep && deepest.1 > request.params.soma_accept;
                let skeleton = tracer.trace(scene, request, &Brief { deepest, is_soma, targets: &targets })?;
                outcomes.push(Outcome::Traced(piece(label, &extent, is_soma, skeleton)));
            }
        }
        Ok(outcomes)
    }

    /// Traces the one path between two voxels of a label, if they are in one object.
    pub fn connect(
        &mut self,
        setting: Setting,
        depths: Depths,
        shares: &[Share],
        ends: [[usize; 3]; 2],
    ) -> Result<Option<Skeleton>, Error> {
        let Self { graph, tracer, .. } = self;
        let scene = begin(graph, tracer, setting, depths, shares)?;
        tracer.find_object(scene, scene.node_of(ends[0]));
        if !tracer.has_found(scene.node_of(ends[1])) {
            return Ok(None);
        }
        let deepest = scene.deepest(tracer.object().iter().map(|&node| node as NodeId));
        let params = &Params { max_paths: Some(1), ..setting.request.params.clone() };
        let targets = &ends.map(|voxel| Target { voxel, reason: Reason::Border });
        tracer
            .trace(scene, &Request { params, ..*setting.request }, &Brief { deepest, is_soma: false, targets })
            .map(Some)
    }

    /// Traces a filled object, overwriting `depth`.
    pub fn trace_hollow(&mut self, setting: Setting, depth: &mut Depth, hollow: Hollow) -> Result<Piece, Error> {
        let Setting { level, request, size, .. } = setting;
        let Self { graph, tracer, .. } = self;
        let Filled { cutout, origin } = &hollow.filled;
        let batches = depth.measure(level, &Source { cutout, size }, || request.check_cancelled())?;
        let scene = begin(graph, tracer, setting, depth.view(), &nodes::shares(&batches))?;

        let targets: Vec<_> = hollow
            .targets
            .iter()
            .map(|&target| Target { voxel: [0, 1, 2].map(|axis| target.voxel[axis] - origin[axis]), ..target })
            .collect();
        let deepest = scene.deepest(1..scene.graph.nodes.len());
        let is_soma = deepest.1 > request.params.soma_accept;
        let start =
            targets.first().filter(|target| target.is_on_border() && !is_soma).map_or(deepest.0, |target| target.voxel);
        tracer.find_object(scene, scene.node_of(start));
        let mut skeleton = tracer.trace(scene, request, &Brief { deepest, is_soma, targets: &targets })?;
        for Voxel(voxel) in &mut skeleton.vertices {
            (0..3).for_each(|axis| voxel[axis] += origin[axis] as i32);
        }
        Ok(piece(hollow.label, &hollow.extent, is_soma, skeleton))
    }
}

/// Builds a label's graph, and starts the tracer on it.
fn begin<'a>(
    graph: &'a mut Graph,
    tracer: &mut Tracer,
    setting: Setting,
    depths: Depths<'a>,
    shares: &[Share],
) -> Result<Scene<'a>, Error> {
    let Setting { level, size, .. } = setting;
    dispatch!(level, simd => graph.build(simd, depths.grid, shares))?;
    let scene = Scene { level, graph, depths, size };
    tracer.reset(scene);
    Ok(scene)
}

/// The nodes that no search has come to, by their first voxel in the cutout's order, backwards.
fn unfound(graph: &Graph, tracer: &Tracer) -> Vec<NodeId> {
    let mut nodes: Vec<_> = (1..graph.nodes.len()).filter(|&node| !tracer.has_found(node)).collect();
    nodes.sort_by_cached_key(|&node| {
        let [x, y, z] = graph.voxel(node, graph.nodes[node].mask).map(|at| at as u64);
        Reverse(z << 32 | y << 16 | x)
    });
    nodes
}

fn piece(label: Label, extent: &Extent, is_soma: bool, skeleton: Skeleton<Voxel>) -> Piece {
    let [inclusive_min, inclusive_max] =
        [extent.inclusive_min, extent.inclusive_max].map(|corner| Voxel(corner.map(|at| at as i32)));
    Piece { label, voxels: extent.own_voxels, inclusive_min, inclusive_max, is_soma, skeleton, shore: Vec::new() }
}
