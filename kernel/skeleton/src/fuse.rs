//! Puts one label's pieces together: where they share a vertex on a seam, and where they meet in a soma.

use std::cmp::Reverse;
use std::ops::Range;

use crate::graph::{self, NONE, Sets};
use crate::packed::{Record, TaskBox};
use crate::soma::{self, Bodies};
use crate::{Marks, Mask, Piece, Point, Skeleton, Soma, Tracing, VolumeVoxel};

/// How many levels of simplifying are tried for a giant.
const GIANT_LEVELS: u32 = 10;

/// One label's pieces.
#[derive(Default)]
pub struct Pieces {
    /// Their masks, from which somata are found.
    pub masks: Vec<Mask>,
    /// Whether any came from a fragment of version 1, which has no masks.
    pub has_version_1: bool,
    /// Their vertices.
    pub vertices: u64,
    is_coarse: bool,
    /// Each with where it was cut out, if it touches a seam.
    all: Vec<(Piece, Option<TaskBox>)>,
    /// The hubs of somata that version 1 chose, with their depths.
    old_hubs: Vec<(VolumeVoxel, f32)>,
}

/// What is known of the vertices that came from one piece.
pub(crate) struct Part {
    pub vertices: Range<usize>,
    pub voxels: u64,
    /// The first part of the same object.
    pub object: u32,
    pub cutout: Option<TaskBox>,
}

/// One label as one graph, which may have cycles and loose vertices.
#[derive(Default)]
pub struct Fused {
    /// The graph, in the volume's voxel indices.
    pub skeleton: Skeleton,
    /// Whether every object was dust.
    pub is_dust: bool,
    /// The voxels of those that were not.
    pub voxels: u64,
    pub(crate) resolution: [f32; 3],
    pub(crate) tracing: Tracing,
    pub(crate) parts: Vec<Part>,
    /// Each vertex that several pieces had, and so is no piece's free tip.
    pub(crate) shared: Vec<u32>,
    /// See [`Piece::surface`].
    pub(crate) surface: Vec<VolumeVoxel>,
    pub(crate) marks: Marks,
    pub(crate) bodies: Bodies,
    /// The vertices that are hubs, in ascending order, and so the deepest first.
    pub(crate) hubs: Vec<u32>,
    /// Whether its edges are already longer than one step, as a giant's are.
    pub(crate) is_coarse: bool,
    origin: Option<VolumeVoxel>,
}

impl Pieces {
    /// Unpacks the records in `bytes`. `None` if one is malformed.
    pub fn unpack(bytes: &[u8]) -> Option<Self> {
        Self::unpack_with(bytes, u64::MAX, |_, _| ())
    }

    /// Like [`Self::unpack`], but simplifies each piece, and more coarsely until they have at most `most` vertices in
    /// all. If no level gets there, [`Self::vertices`] is above `most` and some pieces are missing.
    pub fn unpack_giant(bytes: &[u8], most: u64, resolution: [f32; 3]) -> Option<Self> {
        let mut pieces = Self::default();
        for level in 0..GIANT_LEVELS {
            drop(pieces);
            pieces = Self::unpack_with(bytes, most, |piece, task| piece.coarsen(task, level, resolution))?;
            if pieces.vertices <= most {
                break;
            }
        }
        Some(Self { is_coarse: true, ..pieces })
    }

    fn unpack_with(mut bytes: &[u8], most: u64, change: impl Fn(&mut Piece, Option<TaskBox>)) -> Option<Self> {
        let mut pieces = Self::default();
        while !bytes.is_empty() && pieces.vertices <= most {
            let record = Record::take(&mut bytes)?;
            let mut piece = record.unpack()?;
            change(&mut piece, record.cutout);
            pieces.has_version_1 |= record.is_version_1();
            let root = piece.skeleton.vertices.first().copied().zip(piece.skeleton.radii.first().copied());
            pieces.old_hubs.extend(root.filter(|_| record.has_hub()));
            pieces.add(piece, record.cutout);
        }
        Some(pieces)
    }

    /// The pieces of a cutout that has no seam.
    pub fn alone(all: impl IntoIterator<Item = Piece>) -> Self {
        let mut pieces = Self::default();
        all.into_iter().for_each(|piece| pieces.add(piece, None));
        pieces
    }

    fn add(&mut self, mut piece: Piece, cutout: Option<TaskBox>) {
        self.masks.extend(piece.mask.take());
        self.vertices += piece.skeleton.vertices.len() as u64;
        self.all.push((piece, cutout));
    }

    /// The voxels of all its objects.
    pub fn voxels(&self) -> u64 {
        let firsts = self.all.iter().filter(|(piece, _)| piece.for_soma.is_none());
        firsts.fold(0, |sum, (piece, _)| sum.saturating_add(piece.voxels))
    }

    /// Joins the pieces, drops the dust, and puts a hub in place of all that lies in each of `somata`.
    pub fn fuse(mut self, resolution: [f32; 3], tracing: Tracing, mut somata: Vec<Soma>) -> Fused {
        let origin = self.all.iter().find_map(|(piece, _)| piece.skeleton.vertices.first().copied());
        let locate = crate::locator(origin, resolution);
        // Version 1 knew a soma only as the largest ball that one task saw of it.
        self.old_hubs.sort_unstable_by_key(|&(hub, radius)| (Reverse(radius.to_bits()), hub));
        for (hub, radius) in self.old_hubs {
            let gap = |other: &Soma| graph::squared_distance(locate(&hub), locate(&other.hub)).sqrt();
            if somata.iter().all(|other| gap(other) > radius + other.radius) {
                somata.push(Soma { hub, radius, ball_centres: Vec::new(), ball_radius: radius, cell_side: 0.0 });
            }
        }

        let bodies = Bodies::new(&somata, tracing.soma_margin, locate);
        let mut fused = Fused { resolution, tracing, origin, is_coarse: self.is_coarse, ..Fused::default() };
        // For each vertex, the soma that it lies in.
        let mut soma_of = Vec::new();
        let mut pieces = self.all.into_iter().peekable();
        while let Some((mut piece, cutout)) = pieces.next() {
            fused.surface.append(&mut piece.surface);
            let for_soma = pieces.next_if(|(next, _)| next.for_soma.is_some());
            if !somata.is_empty() {
                let somata_in = |tree: &Skeleton| bodies.of_vertices(&tree.points(locate), &tree.edges);
                let mut own = somata_in(&piece.skeleton);
                if let Some((second, _)) = for_soma.filter(|_| own.iter().any(|&soma| soma != NONE)) {
                    (own, piece) = (somata_in(&second.skeleton), second);
                    soma::drop_covered_paths(&mut piece, &mut own, &tracing, locate);
                }
                soma_of.extend(own);
            }
            fused.add(piece, cutout);
        }
        let on_seams = fused.vertices_on_seams();
        let is_dust = fused.drop_dust(&on_seams);
        fused.unite_twins(&on_seams);
        if !somata.is_empty() {
            fused.add_hubs(&somata, soma_of, &is_dust);
        }
        Fused { bodies, ..fused }
    }
}

impl Fused {
    /// Gives a voxel's position in nanometres, from some voxel of the label.
    pub fn locator(&self) -> impl Fn(&VolumeVoxel) -> Point + Copy + use<> {
        crate::locator(self.origin, self.resolution)
    }

    fn add(&mut self, piece: Piece, cutout: Option<TaskBox>) {
        let first = self.skeleton.vertices.len();
        self.skeleton.append(&piece.skeleton);
        self.marks.areas.extend(piece.marks.areas);
        self.marks.targets.extend(piece.marks.targets.iter().map(|target| target + first as u32));
        let vertices = first..self.skeleton.vertices.len();
        self.parts.push(Part { vertices, voxels: piece.voxels, object: 0, cutout });
    }

    /// Each vertex on a seam with its number and its part's, sorted so that twins are together.
    fn vertices_on_seams(&self) -> Vec<(VolumeVoxel, u32, u32)> {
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

    /// Finds each part's object, and removes the edges of those that are dust. Returns whether each part is.
    fn drop_dust(&mut self, on_seams: &[(VolumeVoxel, u32, u32)]) -> Vec<bool> {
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
        let is_dust = |part: &Part| voxels[part.object as usize] <= self.tracing.dust_threshold;
        let is_dust: Vec<_> = self.parts.iter().map(is_dust).collect();
        self.is_dust = !is_dust.contains(&false);
        self.voxels =
            voxels.iter().filter(|&&it| it > self.tracing.dust_threshold).fold(0, |sum, &it| it.saturating_add(sum));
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
        is_dust
    }

    /// Moves every edge of a vertex to the first of its twins.
    fn unite_twins(&mut self, on_seams: &[(VolumeVoxel, u32, u32)]) {
        if on_seams.is_empty() {
            return;
        }
        let Skeleton { vertices, radii, edges } = &mut self.skeleton;
        let mut firsts = vec![NONE; vertices.len()];
        for twins in on_seams.chunk_by(|a, b| a.0 == b.0).filter(|twins| twins.len() > 1) {
            // Each task missed the surface beyond its own faces, so the least radius is the true one.
            let radius = twins.iter().map(|twin| radii[twin.1 as usize]).fold(f32::MAX, f32::min);
            self.shared.push(twins[0].1);
            for twin in twins {
                (firsts[twin.1 as usize], radii[twin.1 as usize]) = (twins[0].1, radius);
            }
        }
        graph::move_edges(edges, &firsts);
        self.marks.targets.iter_mut().for_each(|target| *target = firsts[*target as usize].min(*target));
    }

    /// Adds each soma's hub, and moves to it the edges of the vertices that `soma_of` gives it. A target among those
    /// stays, on a spoke of its own.
    fn add_hubs(&mut self, somata: &[Soma], soma_of: Vec<u32>, is_dust: &[bool]) {
        let (first_hub, first_part) = (self.skeleton.vertices.len(), self.parts.len());
        let mut objects = Sets::new(first_part + somata.len());
        let mut has_object = vec![false; somata.len()];
        let mut hub_of = soma_of;
        for (part, &is_dust) in self.parts.iter().zip(is_dust) {
            for hub in hub_of[part.vertices.clone()].iter_mut().filter(|hub| **hub != NONE) {
                let soma = *hub as usize;
                if is_dust {
                    *hub = NONE;
                } else {
                    objects.unite([part.object, (first_part + soma) as u32]);
                    (*hub, has_object[soma]) = ((first_hub + soma) as u32, true);
                }
            }
        }
        self.hubs = (0..somata.len()).filter(|&soma| has_object[soma]).map(|soma| (first_hub + soma) as u32).collect();
        for (soma, hub) in somata.iter().zip(first_hub..) {
            self.skeleton.vertices.push(soma.hub);
            self.skeleton.radii.push(soma.radius);
            if !self.marks.areas.is_empty() {
                self.marks.areas.push(std::f32::consts::PI * soma.radius * soma.radius);
            }
            let object = self.parts.len() as u32;
            self.parts.push(Part { vertices: hub..hub + 1, voxels: 0, object, cutout: None });
            hub_of.push(hub as u32);
        }
        self.parts.iter_mut().for_each(|part| part.object = objects.find(part.object));

        let Skeleton { vertices, edges, .. } = &mut self.skeleton;
        graph::move_edges(edges, &hub_of);
        let mut spokes = Vec::new();
        for target in &mut self.marks.targets {
            match hub_of[*target as usize] {
                NONE => {}
                hub if vertices[hub as usize] == vertices[*target as usize] => *target = hub,
                hub => spokes.push([hub, *target]),
            }
        }
        spokes.sort_unstable();
        spokes.dedup();
        edges.extend(spokes);
    }
}
