//! A piece as a record of about two bytes a vertex, which stands alone and can be sorted without being unpacked.

use cutout::VolumeBox;
use serde::{Deserialize, Serialize};

use crate::{Label, Marks, Mask, Piece, Skeleton, VolumeVoxel};

/// A step's code is 0 to 26 for a neighbour of its parent, or this, followed by three differences.
const JUMP: u8 = 27;
/// Added to the code when the parent is not the vertex before, and followed by how far back it is.
const BRANCH: u8 = 32;

/// The voxels that one task reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "StoredTaskBox", into = "StoredTaskBox")]
pub struct TaskBox {
    /// All of them, with the planes that it shares.
    pub voxels: VolumeBox,
    /// For each axis, whether the low and the high face are shared with another task.
    pub seams: [[bool; 2]; 3],
}

/// The first voxel, the last one and the seams.
type StoredTaskBox = (VolumeVoxel, VolumeVoxel, [[bool; 2]; 3]);

impl From<StoredTaskBox> for TaskBox {
    fn from((inclusive_min, last, seams): StoredTaskBox) -> Self {
        Self { voxels: VolumeBox { inclusive_min, exclusive_max: sum(last, [1; 3]) }, seams }
    }
}

impl From<TaskBox> for StoredTaskBox {
    fn from(task: TaskBox) -> Self {
        (task.voxels.inclusive_min, task.last(), task.seams)
    }
}

impl TaskBox {
    /// The voxels that no other task counts: all but those on a high seam.
    pub fn own_voxels(&self) -> VolumeBox {
        let exclusive_max = difference(self.voxels.exclusive_max, self.seams.map(|seams| seams[1].into()));
        VolumeBox { exclusive_max, ..self.voxels }
    }

    fn last(&self) -> VolumeVoxel {
        difference(self.voxels.exclusive_max, [1; 3])
    }

    /// The axis and index of each face that is a seam, or of each that is not.
    pub fn faces(&self, are_seams: bool) -> impl Iterator<Item = (usize, i32)> {
        (0..3).flat_map(move |axis| {
            let planes = [self.voxels.inclusive_min[axis], self.last()[axis]];
            (0..2).filter(move |&side| self.seams[axis][side] == are_seams).map(move |side| (axis, planes[side]))
        })
    }

    /// The steps from a voxel within to the nearest seam along each axis, or very many if it has none.
    pub(crate) fn steps_to_seams(&self, voxel: VolumeVoxel) -> [u32; 3] {
        let steps = |axis: usize, side: usize, to: [i32; 3]| {
            if self.seams[axis][side] { voxel[axis].abs_diff(to[axis]) } else { u32::MAX }
        };
        std::array::from_fn(|axis| steps(axis, 0, self.voxels.inclusive_min).min(steps(axis, 1, self.last())))
    }
}

/// What kind of record it is, and what it tells of somata. Version 1 had a boolean here, which is stored as the first two variants are.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Kind<'a> {
    Version1,
    /// Its root is the hub of a soma.
    Version1Soma,
    Plain,
    /// [`Piece::for_soma`] and [`Piece::mask`], packed.
    MayHaveSoma(&'a [u8]),
    /// It is no piece, and only says that its task holds the label.
    Listing,
}

/// One packed piece.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record<'a> {
    /// The object's label.
    pub label: Label,
    /// See [`Piece::voxels`].
    pub voxels: u64,
    /// The size of its tree.
    pub vertex_count: u32,
    kind: Kind<'a>,
    /// Where the piece was cut out, if it touches a seam.
    pub(crate) cutout: Option<TaskBox>,
    root: [i32; 3],
    /// Each squared radius is a whole multiple of this. If it is 0, the radii are stored as they are.
    radius_unit: u32,
    steps: &'a [u8],
    radii: &'a [u8],
    /// Each voxel of [`Piece::surface`] less the one before it, or less the root.
    surface: &'a [u8],
    /// The [`Marks`], or nothing.
    marks: &'a [u8],
}

impl<'a> Record<'a> {
    /// Appends the record of a piece that is in `cutout`'s own voxel indices.
    pub fn pack(piece: &Piece, cutout: &TaskBox, out: &mut Vec<u8>) {
        let (mut marks, mut soma) = (Vec::new(), Vec::new());
        if !piece.marks.is_empty() {
            put(&piece.marks, &mut marks);
        }
        if piece.for_soma.is_some() || piece.mask.is_some() {
            put(&(piece.for_soma, &piece.mask), &mut soma);
        }
        let Skeleton { vertices, radii, edges } = &piece.skeleton;
        let (radius_unit, radii) = pack_radii(radii);
        let mut surface = Vec::new();
        let mut previous = vertices.first().copied().unwrap_or_default();
        for &voxel in &piece.surface {
            put(&difference(voxel, std::mem::replace(&mut previous, voxel)), &mut surface);
        }
        let record = Record {
            label: piece.label,
            voxels: piece.voxels,
            vertex_count: vertices.len() as u32,
            kind: if soma.is_empty() { Kind::Plain } else { Kind::MayHaveSoma(&soma) },
            cutout: piece.is_on_seam.then_some(*cutout),
            root: sum(vertices.first().copied().unwrap_or_default(), cutout.voxels.inclusive_min),
            radius_unit,
            steps: &pack_steps(vertices, edges),
            radii: &radii,
            surface: &surface,
            marks: &marks,
        };
        put(&record, out);
    }

    /// A record that only says that a task holds a label.
    pub fn listing(label: Label, cutout: &TaskBox) -> Self {
        let (root, [steps, radii, surface, marks]) = (cutout.voxels.inclusive_min, [&[][..]; 4]);
        let (kind, cutout) = (Kind::Listing, None);
        Self { label, voxels: 0, vertex_count: 0, kind, cutout, root, radius_unit: 0, steps, radii, surface, marks }
    }

    /// Whether it is one of those.
    pub fn is_listing(&self) -> bool {
        self.kind == Kind::Listing
    }

    /// One of its task's own voxels.
    pub fn voxel_of_task(&self) -> VolumeVoxel {
        self.cutout.map_or(self.root, |cutout| cutout.voxels.inclusive_min)
    }

    /// Takes the first record off `bytes`. `None` if it is malformed.
    pub fn take(bytes: &mut &'a [u8]) -> Option<Self> {
        take(bytes)
    }

    pub(crate) fn is_version_1(&self) -> bool {
        matches!(self.kind, Kind::Version1 | Kind::Version1Soma)
    }

    pub(crate) fn has_hub(&self) -> bool {
        self.kind == Kind::Version1Soma
    }

    /// The piece, in the volume's voxel indices. `None` if the record is malformed.
    pub fn unpack(&self) -> Option<Piece> {
        let (label, voxels, is_on_seam) = (self.label, self.voxels, self.cutout.is_some());
        let mut piece = Piece { label, voxels, is_on_seam, ..Piece::default() };
        self.unpack_tree(&mut piece.skeleton)?;
        let (mut bytes, mut voxel) = (self.surface, self.root);
        while !bytes.is_empty() {
            voxel = sum(voxel, take(&mut bytes)?);
            piece.surface.push(voxel);
        }
        if !self.marks.is_empty() {
            piece.marks = take(&mut { self.marks }).filter(|marks: &Marks| marks.fit(self.vertex_count as usize))?;
        }
        if let Kind::MayHaveSoma(mut bytes) = self.kind {
            let fits = |soma: &(Option<u32>, Option<Mask>)| soma.0.is_none_or(|last| last < self.vertex_count);
            (piece.for_soma, piece.mask) = take(&mut bytes).filter(fits)?;
        }
        // Targets come before the paths that the merge may drop, and so keep their numbers.
        let firm = self.vertex_count - piece.for_soma.unwrap_or(0);
        piece.marks.targets.iter().all(|&target| target < firm).then_some(piece)
    }

    fn unpack_tree(&self, onto: &mut Skeleton) -> Option<()> {
        let Some(step_count) = self.vertex_count.checked_sub(1) else { return Some(()) };
        // Each step takes a byte or more, so a garbled count reserves no more than this.
        let room = self.steps.len() + 1;
        *onto = Skeleton {
            vertices: Vec::with_capacity(room),
            radii: Vec::with_capacity(room),
            edges: Vec::with_capacity(room),
        };
        let mut steps = self.steps;
        onto.vertices.push(self.root);
        for previous in 0..step_count as usize {
            let code = *steps.split_off_first()?;
            let parent = if code < BRANCH { previous } else { previous.checked_sub(take(&mut steps)?)? };
            let step: [i32; 3] = match code % BRANCH {
                JUMP.. => take(&mut steps)?,
                code => [code % 3, code / 3 % 3, code / 9].map(|digit| i32::from(digit) - 1),
            };
            onto.vertices.push(sum(onto.vertices[parent], step));
            onto.edges.push([parent as u32, previous as u32 + 1]);
        }
        let (mut radii, mut multiple) = (self.radii, 0_u32);
        for _ in 0..self.vertex_count {
            onto.radii.push(if self.radius_unit == 0 {
                take(&mut radii).filter(|radius: &f32| radius.is_finite())?
            } else {
                multiple = multiple.wrapping_add_signed(take(&mut radii)?);
                root(multiple.wrapping_mul(self.radius_unit))
            });
        }
        Some(())
    }
}

fn sum(a: [i32; 3], b: [i32; 3]) -> [i32; 3] {
    std::array::from_fn(|axis| a[axis].wrapping_add(b[axis]))
}

fn difference(a: [i32; 3], b: [i32; 3]) -> [i32; 3] {
    std::array::from_fn(|axis| a[axis].wrapping_sub(b[axis]))
}

fn pack_steps(vertices: &[VolumeVoxel], edges: &[[u32; 2]]) -> Vec<u8> {
    assert_eq!(edges.len(), vertices.len().saturating_sub(1), "a piece is a tree");
    let mut steps = Vec::with_capacity(edges.len() + edges.len() / 8);
    for (previous, &[parent, child]) in edges.iter().enumerate() {
        assert!(child as usize == previous + 1 && parent < child, "a piece's parents come first");
        let step = difference(vertices[child as usize], vertices[parent as usize]);
        let is_neighbour = step.iter().all(|difference| difference.abs() <= 1);
        let code = if is_neighbour { (13 + step[0] + 3 * step[1] + 9 * step[2]) as u8 } else { JUMP };
        if parent as usize == previous {
            steps.push(code);
        } else {
            steps.push(code + BRANCH);
            put(&(previous - parent as usize), &mut steps);
        }
        if !is_neighbour {
            put(&step, &mut steps);
        }
    }
    steps
}

/// With a whole resolution a radius is the root of a whole number, and those change little from step to step.
fn pack_radii(radii: &[f32]) -> (u32, Vec<u8>) {
    let square = |radius: f32| (f64::from(radius) * f64::from(radius) + 0.5) as u32;
    let are_whole = radii.iter().all(|&radius| root(square(radius)) == radius);
    let unit = if are_whole { radii.iter().fold(0, |unit, &radius| gcd(square(radius), unit)) } else { 0 };
    let mut packed = Vec::with_capacity(2 * radii.len());
    let mut previous = 0_u32;
    for &radius in radii {
        match square(radius).checked_div(unit) {
            Some(multiple) => {
                put(&multiple.wrapping_sub(previous).cast_signed(), &mut packed);
                previous = multiple;
            }
            None => put(&radius, &mut packed),
        }
    }
    (unit, packed)
}

fn root(square: u32) -> f32 {
    (square as f32).sqrt()
}

fn gcd(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// Appends a value in the [postcard](https://postcard.jamesmunns.com/wire-format) encoding.
pub fn put(value: &impl Serialize, out: &mut Vec<u8>) {
    postcard::to_io(value, out).expect("memory takes every write");
}

/// Takes a value that [`put`] wrote off the front of `bytes`. `None` if it is malformed.
pub fn take<'a, T: Deserialize<'a>>(bytes: &mut &'a [u8]) -> Option<T> {
    let (value, rest) = postcard::take_from_bytes(bytes).ok()?;
    *bytes = rest;
    Some(value)
}
