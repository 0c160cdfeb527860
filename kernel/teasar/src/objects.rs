//! Splits one label into objects, drops the dust, and has the rest traced.

use std::cmp::Reverse;

use fearless_simd::{Level, dispatch};
use foldhash::HashMap;
use skeleton::{Label, Piece, Skeleton, Voxel};

use crate::{
    Error, Params, Request,
    depth::Depths,
    extent::Extent,
    graph::{Graph, NodeId},
    nodes::Share,
    trace::{Brief, Reason, Scene, Target, Tracer},
};

/// What all the labels of a measured box share.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub level: Level,
    pub request: &'a Request<'a>,
    pub size: [f32; 3],
    pub depths: Depths<'a>,
    /// Where the box starts in the request's cutout. It is a brick's corner.
    pub origin: [usize; 3],
}

/// One thread's buffers.
#[derive(Default)]
pub struct Bench {
    graph: Graph,
    tracer: Tracer,
}

impl Bench {
    /// Traces every object of one label.
    pub fn trace(
        &mut self,
        setting: Setting,
        label: Label,
        shares: &[Share],
        targets: &[Target],
        may_have_soma: bool,
    ) -> Result<Vec<Piece>, Error> {
        let Setting { request, origin, .. } = setting;
        let (scene, tracer) = self.begin(setting, shares)?;
        let mut targets_of = HashMap::<NodeId, Vec<usize>>::default();
        for (rank, target) in targets.iter().enumerate() {
            targets_of.entry(scene.node_of(target.voxel)).or_default().push(rank);
        }
        // Finding an object from its root saves a second search.
        let mut roots = targets.iter().filter(|target| target.is_on_border()).map(|target| scene.node_of(target.voxel));
        let (mut pieces, mut others) = (Vec::new(), None);
        while let Some(start) =
            roots.next().or_else(|| others.get_or_insert_with(|| unfound(scene.graph, tracer)).pop())
        {
            request.check_cancelled()?;
            if !tracer.find_object(scene, start) {
                continue;
            }
            let extent = Extent::of(scene.graph, tracer.object(), origin, request);
            if extent.voxels <= request.params.dust_threshold && !extent.is_on_seam {
                continue;
            }
            let nodes = || tracer.object().iter().map(|&node| node as NodeId);
            let mut ranks: Vec<_> = nodes().filter_map(|node| targets_of.get(&node)).flatten().collect();
            ranks.sort_unstable();
            let targets: Vec<_> = ranks.into_iter().map(|&rank| targets[rank]).collect();
            let brief = Brief { deepest: scene.deepest(nodes()), targets: &targets };
            let usual = tracer.trace(scene, request, &brief)?;
            let root = usual.skeleton.vertices[0].0.map(|at| at as usize);
            let could_swallow =
                may_have_soma && request.params.reach_beyond(brief.deepest.1) > request.params.soma_reach();
            let for_soma = could_swallow.then(|| tracer.trace_for_soma(scene, request, &brief, root)).transpose()?;
            for mut piece in [usual].into_iter().chain(for_soma) {
                for Voxel(voxel) in &mut piece.skeleton.vertices {
                    (0..3).for_each(|axis| voxel[axis] += origin[axis] as i32);
                }
                pieces.push(Piece { label, voxels: extent.own_voxels, is_on_seam: extent.is_on_seam, ..piece });
            }
        }
        Ok(pieces)
    }

    /// Traces the one path between two voxels of a label, if they are in one object.
    pub fn connect(
        &mut self,
        setting: Setting,
        shares: &[Share],
        ends: [[usize; 3]; 2],
    ) -> Result<Option<Skeleton>, Error> {
        let (scene, tracer) = self.begin(setting, shares)?;
        tracer.find_object(scene, scene.node_of(ends[0]));
        if !tracer.has_found(scene.node_of(ends[1])) {
            return Ok(None);
        }
        let deepest = scene.deepest(tracer.object().iter().map(|&node| node as NodeId));
        let params = &Params { max_paths: Some(1), ..setting.request.params.clone() };
        let targets = &ends.map(|voxel| Target { voxel, reason: Reason::Border, width: 0.0 });
        tracer
            .trace(scene, &Request { params, ..*setting.request }, &Brief { deepest, targets })
            .map(|piece| Some(piece.skeleton))
    }

    /// Builds a label's graph, and starts the tracer on it.
    fn begin<'a>(&'a mut self, setting: Setting<'a>, shares: &[Share]) -> Result<(Scene<'a>, &'a mut Tracer), Error> {
        let Setting { level, size, depths, .. } = setting;
        dispatch!(level, simd => self.graph.build(simd, depths.grid, shares))?;
        let scene = Scene { level, graph: &self.graph, depths, size };
        self.tracer.reset(scene);
        Ok((scene, &mut self.tracer))
    }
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
