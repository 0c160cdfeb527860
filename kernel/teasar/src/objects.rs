//! Splits one label into objects, drops the dust, and has the rest traced.

use std::cmp::Reverse;

use cutout::CutoutVoxel;
use fearless_simd::{Level, dispatch};
use foldhash::HashMap;
use skeleton::{Label, Piece, Skeleton};

use crate::depth::Depths;
use crate::graph::{Graph, NodeId};
use crate::nodes::Share;
use crate::object_size::ObjectSize;
use crate::trace::{ObjectToTrace, Reason, Scene, Target, Tracer};
use crate::{Error, Params, Request};

/// What all the labels of a measured box share.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub level: Level,
    pub request: &'a Request<'a>,
    pub size: [f32; 3],
    pub depths: Depths<'a>,
    /// Where the box starts in the request's cutout. It is a brick's corner.
    pub origin: CutoutVoxel,
}

/// One thread's buffers.
#[derive(Default)]
pub struct Buffers {
    graph: Graph,
    tracer: Tracer,
}

impl Buffers {
    /// Traces every object of one label.
    pub fn trace(
        &mut self,
        context: Context,
        label: Label,
        shares: &[Share],
        targets: &[Target],
        may_have_soma: bool,
    ) -> Result<Vec<Piece>, Error> {
        let Context { request, origin, .. } = context;
        let (scene, tracer) = self.begin(context, shares)?;
        let mut targets_of = HashMap::<NodeId, Vec<usize>>::default();
        for (rank, target) in targets.iter().enumerate() {
            targets_of.entry(scene.node_of(target.voxel)).or_default().push(rank);
        }
        // Finding an object from its root saves a second search.
        let mut roots = targets.iter().filter(|target| target.is_on_border()).map(|target| scene.node_of(target.voxel));
        let (mut pieces, mut others) = (Vec::new(), None);
        let mut next_other = |tracer: &Tracer| others.get_or_insert_with(|| unfound(scene.graph, tracer)).pop();
        while let Some(start) = roots.next().or_else(|| next_other(tracer)) {
            request.check_cancelled()?;
            if !tracer.find_object(scene, start) {
                continue;
            }
            let ObjectSize { voxels, own_voxels, is_on_seam } =
                ObjectSize::of(scene.graph, tracer.object(), origin, request);
            if voxels <= request.params.dust_threshold && !is_on_seam {
                continue;
            }
            let nodes = || tracer.object().iter().map(|&node| node as NodeId);
            let mut ranks: Vec<_> = nodes().filter_map(|node| targets_of.get(&node)).flatten().collect();
            ranks.sort_unstable();
            let targets: Vec<_> = ranks.into_iter().map(|&rank| targets[rank]).collect();
            let object = ObjectToTrace { deepest: scene.deepest(nodes()), targets: &targets };
            let usual = tracer.trace(scene, request, &object)?;
            let root = usual.skeleton.vertices[0].map(|at| at as usize);
            let could_swallow =
                may_have_soma && request.params.reach_beyond(object.deepest.1) > request.params.soma_reach();
            let for_soma = could_swallow.then(|| tracer.trace_for_soma(scene, request, &object, root)).transpose()?;
            for mut piece in [usual].into_iter().chain(for_soma) {
                for voxel in &mut piece.skeleton.vertices {
                    (0..3).for_each(|axis| voxel[axis] += origin[axis] as i32);
                }
                pieces.push(Piece { label, voxels: own_voxels, is_on_seam, ..piece });
            }
        }
        Ok(pieces)
    }

    /// Traces the one path between two voxels of a label, if they are in one object.
    pub fn connect(
        &mut self,
        context: Context,
        shares: &[Share],
        ends: [CutoutVoxel; 2],
    ) -> Result<Option<Skeleton>, Error> {
        let (scene, tracer) = self.begin(context, shares)?;
        tracer.find_object(scene, scene.node_of(ends[0]));
        if !tracer.has_found(scene.node_of(ends[1])) {
            return Ok(None);
        }
        let deepest = scene.deepest(tracer.object().iter().map(|&node| node as NodeId));
        let params = &Params { max_paths: Some(1), ..context.request.params.clone() };
        let targets = &ends.map(|voxel| Target { voxel, reason: Reason::Border, width: 0.0 });
        let request = Request { params, ..*context.request };
        Ok(Some(tracer.trace(scene, &request, &ObjectToTrace { deepest, targets })?.skeleton))
    }

    /// Builds a label's graph, and starts the tracer on it.
    fn begin<'a>(&'a mut self, context: Context<'a>, shares: &[Share]) -> Result<(Scene<'a>, &'a mut Tracer), Error> {
        let Context { level, size, depths, .. } = context;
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
