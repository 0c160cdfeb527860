//! Samples each label's surface just behind the seams, where the next task cannot see it.
//!
//! That task's radii are too large wherever the nearest surface is on this side, and the merge corrects them with
//! these voxels. Only the first voxel of another label straight behind a pixel of the seam can be such a nearest one.

use std::ops::Range;

use cutout::{Components, Cutout, Touching, other_axes, spans, voxel_in_plane};
use fearless_simd::Level;
use foldhash::HashMap;
use skeleton::{Label, VolumeVoxel};

use crate::Error;
use crate::depth::{Depth, DepthInput};

/// Samples lie at most this many times their distance from the seam apart. That is enough where the rim of their patch
/// is about as near as they are...
const SPACING: f32 = 3.0;
/// ...but a wall that runs along the seam is the only surface for a long way, and is sampled closely.
const WALL_SPACING: f32 = 0.7;
/// A surface is such a wall if the rim is this many times as far.
const WALL_DEPTH: f32 = 3.0;
/// Samples are two pixels apart or more, unless the rim is this many times as far.
const WIDE_WALL_DEPTH: f32 = 12.0;

/// For each label, voxels that lie just outside it.
pub type Surfaces = HashMap<Label, Vec<VolumeVoxel>>;

/// Pixels of one line of a seam that have one label, and how many steps behind them its surface can matter.
struct Span {
    id: u32,
    pixels: Range<usize>,
    line: usize,
    reach: usize,
}

/// The samples behind those faces of a cutout that are `seams`.
pub fn sample(level: Level, cutout: &Cutout, size: [f32; 3], seams: [[bool; 2]; 3]) -> Result<Surfaces, Error> {
    let (mut surfaces, mut depth) = (Surfaces::default(), Depth::default());
    for (axis, side) in (0..6).map(|face| (face / 2, face % 2)).filter(|&(axis, side)| seams[axis][side]) {
        let (at, pixel_size) = (side * (cutout.shape()[axis] - 1), other_axes(axis).map(|other| size[other]));
        let face = cutout.plane(axis, at, 0)?;
        depth.measure(
            level,
            &DepthInput { cutout: &face, size: [pixel_size[0], pixel_size[1], size[axis]] },
            || Ok(()),
        )?;
        let (depths, is_one_label) = (depth.view(), face.is_one_label());
        let to_rim = |x, y| if is_one_label { f32::INFINITY } else { depths.squared([x, y, 0]).sqrt() };

        // For each label and block of pixels, the nearest surface. Blocks are larger where that is farther.
        let mut nearest = HashMap::<(u32, [u16; 4]), (usize, usize)>::default();
        let found = |span: &Span, pixels: Range<usize>, steps: usize| {
            let distance = steps as f32 * size[axis];
            let rim = to_rim(pixels.start.midpoint(pixels.end - 1), span.line) / distance;
            let spacing = distance * if rim > WALL_DEPTH { WALL_SPACING } else { SPACING };
            let least = if rim > WIDE_WALL_DEPTH { 1 } else { 2 };
            let [across, down] = pixel_size.map(|side| 1 << ((spacing / side) as usize).clamp(least, 1 << 15).ilog2());
            for block in pixels.start / across..pixels.end.div_ceil(across) {
                let sample = (steps, pixels.start.max(block * across) + (span.line << 16));
                let key = (span.id, [across, down, block, span.line / down].map(|it| it as u16));
                nearest.entry(key).and_modify(|best| *best = sample.min(*best)).or_insert(sample);
            }
        };
        look_behind(cutout, axis, at, &spans_of(&face, size[axis], to_rim), found);

        let mut samples: Vec<_> = nearest.into_iter().map(|((id, _), (steps, pixel))| (id, pixel, steps)).collect();
        samples.sort_unstable();
        for (id, pixel, steps) in samples {
            let voxel = voxel_in_plane(axis, at.abs_diff(steps), [pixel & 0xffff, pixel >> 16]);
            surfaces.entry(Label(cutout.label(id))).or_default().push(voxel.map(|at| at as i32));
        }
    }
    Ok(surfaces)
}

/// The spans of a face, line by line. A ball that is centred beyond it reaches no farther than its patch is deep.
fn spans_of(face: &Cutout, step: f32, to_rim: impl Fn(usize, usize) -> f32) -> Vec<Span> {
    let patches = Components::find(face, Touching::FacesEdgesOrCorners);
    let mut depths = HashMap::<usize, f32>::default();
    for run in patches.members().filter(|run| run.id != 0) {
        let depth = depths.entry(run.component).or_default();
        *depth = run.x.map(|x| to_rim(x, run.y)).fold(*depth, f32::max);
    }
    // A patch that goes on in another task's face may be deeper there.
    let goes_on = patches.reaching([[true; 2], [true; 2], [false; 2]]);
    let span = |run: cutout::Member| {
        let depth = depths[&run.component] * if goes_on(&run) { 2.0 } else { 1.0 };
        Span { id: face.label(run.id) as u32, pixels: run.x, line: run.y, reach: (depth / step) as usize }
    };
    patches.members().filter(|run| run.id != 0).map(span).collect()
}

/// Tells `found` how many steps behind the face at index `at` the label of each pixel ends, if that is within reach.
fn look_behind(
    cutout: &Cutout,
    axis: usize,
    at: usize,
    seam: &[Span],
    mut found: impl FnMut(&Span, Range<usize>, usize),
) {
    if axis == 0 {
        for (span, y) in seam.iter().flat_map(|span| span.pixels.clone().map(move |y| (span, y))) {
            if let row @ [.., before_last, _] = cutout.row(y, span.line) {
                let steps = if at == 0 { row[0].end.into() } else { at + 1 - usize::from(before_last.end) };
                if steps <= span.reach {
                    found(span, y..y + 1, steps);
                }
            }
        }
        return;
    }
    // The pixels of one line whose label has not ended yet.
    let (mut open, mut still_open) = (Vec::new(), Vec::new());
    for line in seam.chunk_by(|a, b| a.line == b.line) {
        open.clear();
        open.extend(line.iter().map(|span| (span, span.pixels.clone())));
        for steps in 1..cutout.shape()[axis] {
            let [_, y, z] = voxel_in_plane(axis, at.abs_diff(steps), [0, line[0].line]);
            let mut runs = spans(cutout.row(y, z)).peekable();
            for (span, mut pixels) in open.drain(..).filter(|(span, _)| steps <= span.reach) {
                while !pixels.is_empty() {
                    while runs.next_if(|(_, x)| x.end <= pixels.start).is_some() {}
                    let Some((id, x)) = runs.peek() else { break };
                    let part = pixels.start..pixels.end.min(x.end);
                    pixels.start = part.end;
                    if *id == span.id { still_open.push((span, part)) } else { found(span, part, steps) }
                }
            }
            std::mem::swap(&mut open, &mut still_open);
            if open.is_empty() {
                break;
            }
        }
    }
}
