//! Floods one plane, a run at a time. A run's share of the area is exact, and has a closed form.
//!
//! Most rows of a large section hold their whole crossing in one run. Those are only counted, a span along y at a time.

use std::collections::BTreeSet;

use super::{Mosaic, Plane, Section, TileBox, cut::Cut};

const NONE: u32 = u32::MAX;
const IN_SPAN: u32 = NONE - 1;

/// The voxels of one run that the plane passes through.
#[derive(Clone, Copy)]
struct Strip {
    x: [i32; 2],
    y: i32,
    z: i32,
    /// The strip found before it in the same row.
    earlier: u32,
}

/// Rows in which all that the plane passes through is in the section.
#[derive(Clone, Copy)]
struct Span {
    y: [i32; 2],
    z: i32,
}

/// What a flood has found in one row.
#[derive(Clone, Copy, Default)]
struct Visit {
    /// The number of that flood. So no entry is ever cleared.
    flood: u32,
    /// Its latest strip, or [`IN_SPAN`].
    latest: u32,
    /// The run that it was in. The next vertex's plane mostly crosses the same one.
    run: [i32; 2],
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    /// It met only tiles that an earlier section asked for, and which likely asked for the rest too.
    Futile,
    Whole,
    /// It was the first to need a tile, and goes on to find the others.
    Scouting,
}

/// One thread's buffers.
pub struct Flood<'a> {
    mosaic: &'a Mosaic<'a>,
    size: [f64; 3],
    strips: Vec<Strip>,
    spans: Vec<Span>,
    /// For each row of the bounds.
    visits: Vec<Visit>,
    stride: usize,
    /// The number of this flood, its label, and the number of the first in a row that had that label.
    number: u32,
    label: u64,
    label_since: u32,
    progress: Progress,
    pub lacking: BTreeSet<TileBox>,
}

impl<'a> Flood<'a> {
    pub fn new(mosaic: &'a Mosaic, size: [f64; 3]) -> Self {
        let TileBox { inclusive_min: min, exclusive_max: max } = mosaic.bounds;
        // With a power of two, the rows of one y would compete for one set of the cache.
        let stride = (max[1] - min[1]) as usize | 4;
        Self {
            mosaic,
            size,
            strips: Vec::new(),
            spans: Vec::new(),
            visits: vec![Visit::default(); stride * (max[2] - min[2]) as usize],
            stride,
            number: 0,
            label: 0,
            label_since: 1,
            progress: Progress::Whole,
            lacking: BTreeSet::new(),
        }
    }

    /// `None` if the section runs into a tile that is lacking.
    pub fn measure(&mut self, plane: &Plane) -> Option<Section> {
        let (TileBox { inclusive_min: min, exclusive_max: max }, [x, y, z]) = (self.mosaic.bounds, plane.voxel);
        if (0..3).any(|axis| !(min[axis]..max[axis]).contains(&plane.voxel[axis])) {
            return Some(Section::default());
        }
        let cut = &Cut::new(plane, self.size, [min[0], max[0]]);
        self.strips.clear();
        (self.number, self.progress) = (self.number + 1, Progress::Whole);
        if self.label != plane.label {
            (self.label, self.label_since) = (plane.label, self.number);
        }
        self.enter(cut, [x, x + 1], y, z);
        let (mut rows, mut contacts, mut next) = (0.0, 0, 0);
        while self.progress != Progress::Futile {
            if let Some(span) = self.spans.pop() {
                rows += f64::from(span.y[1] - span.y[0]);
                contacts |= self.leave_span(cut, span);
            } else if let Some(&strip) = self.strips.get(next) {
                next += 1;
                rows += cut.share(strip.x, strip.y, strip.z);
                contacts |= self.leave_strip(cut, strip);
            } else {
                break;
            }
        }
        self.spans.clear();
        (self.progress == Progress::Whole).then_some(Section { area: (rows * cut.row_area) as f32, contacts })
    }

    /// Goes on from a strip, and returns its contacts.
    fn leave_strip(&mut self, cut: &Cut, Strip { x: [start, end], y, z, .. }: Strip) -> u8 {
        let TileBox { inclusive_min: min, exclusive_max: max } = self.mosaic.bounds;
        let mut contacts = u8::from(start == min[0]) | u8::from(end == max[0]) << 1;
        let sides = [(y == min[1], -1, 0), (y + 1 == max[1], 1, 0), (z == min[2], 0, -1), (z + 1 == max[2], 0, 1)];
        for (side, (is_last, dy, dz)) in sides.into_iter().enumerate() {
            if is_last {
                contacts |= 4 << side;
            } else {
                self.enter(cut, [start - 1, end + 1], y + dy, z + dz);
            }
        }
        if self.mosaic.has_tiles() {
            // The run may go on in the next tile.
            self.enter(cut, [start - 1, end + 1], y, z);
        }
        contacts
    }

    /// Goes on from a span, and returns its contacts.
    fn leave_span(&mut self, cut: &Cut, Span { y: [start, end], z }: Span) -> u8 {
        let TileBox { inclusive_min: min, exclusive_max: max } = self.mosaic.bounds;
        let near = |y| {
            let [start, end] = cut.crossing(y, z);
            [start - 1, end + 1]
        };
        let is_last = [start == min[1], end == max[1], z == min[2], z + 1 == max[2]];
        for (side, [from, to]) in [[start, start - 1], [end - 1, end]].into_iter().enumerate() {
            if !is_last[side] {
                self.enter(cut, near(from), to, z);
            }
        }
        for to in [(2, z - 1), (3, z + 1)].into_iter().filter(|&(side, _)| !is_last[side]).map(|(_, to)| to) {
            for y in start..end {
                if self.latest(y, to) != IN_SPAN {
                    self.enter(cut, near(y), y, to);
                }
            }
        }
        (0..4).map(|side| u8::from(is_last[side]) << (side + 2)).sum()
    }

    fn slot(&self, y: i32, z: i32) -> usize {
        let min = self.mosaic.bounds.inclusive_min;
        (y - min[1]) as usize + self.stride * (z - min[2]) as usize
    }

    fn latest(&self, y: i32, z: i32) -> u32 {
        let visit = self.visits[self.slot(y, z)];
        if visit.flood == self.number { visit.latest } else { NONE }
    }

    fn visit(&mut self, y: i32, z: i32, latest: u32, run: [i32; 2]) {
        let slot = self.slot(y, z);
        self.visits[slot] = Visit { flood: self.number, latest, run };
    }

    /// As [`Mosaic::run_at`].
    #[inline(always)]
    fn run_at(&self, voxel @ [x, y, z]: [i32; 3]) -> Result<(u64, [i32; 2]), TileBox> {
        let Visit { flood, run, .. } = self.visits[self.slot(y, z)];
        let is_known = (flood >= self.label_since) & (run[0] <= x) & (x < run[1]);
        if is_known { Ok((self.label, run)) } else { self.mosaic.run_at(voxel) }
    }

    /// Adds the new strips of a row that have a voxel in `near`, or the span that the row is in.
    fn enter(&mut self, cut: &Cut, near: [i32; 2], y: i32, z: i32) {
        let mut latest = self.latest(y, z);
        if latest == IN_SPAN {
            return;
        }
        let crossing = cut.crossing(y, z);
        let (mut x, end) = (near[0].max(crossing[0]), near[1].min(crossing[1]));
        while x < end {
            let strip = |number: u32| self.strips.get(number as usize);
            let mut known = std::iter::successors(strip(latest), |later| strip(later.earlier));
            if let Some(strip) = known.find(|strip| (strip.x[0]..strip.x[1]).contains(&x)) {
                x = strip.x[1];
                continue;
            }
            let (label, run) = match self.run_at([x, y, z]) {
                Ok(found) => found,
                Err(tile) => {
                    let is_scout = self.lacking.insert(tile) || self.progress == Progress::Scouting;
                    self.progress = if is_scout { Progress::Scouting } else { Progress::Futile };
                    return;
                }
            };
            x = run[1].min(crossing[1]);
            if label == self.label && cut.is_held(crossing, run) {
                self.visit(y, z, IN_SPAN, run);
                let TileBox { inclusive_min: min, exclusive_max: max } = self.mosaic.bounds;
                let before = (min[1]..y).rev().take_while(|&y| self.join_span(cut, y, z)).count() as i32;
                let after = (y + 1..max[1]).take_while(|&y| self.join_span(cut, y, z)).count() as i32;
                return self.spans.push(Span { y: [y - before, y + 1 + after], z });
            } else if label == self.label {
                let earlier = std::mem::replace(&mut latest, self.strips.len() as u32);
                self.visit(y, z, latest, run);
                self.strips.push(Strip { x: [run[0].max(crossing[0]), x], y, z, earlier });
            }
        }
    }

    /// Marks a row as part of a span, if one run holds its crossing.
    #[inline(always)]
    fn join_span(&mut self, cut: &Cut, y: i32, z: i32) -> bool {
        let crossing = cut.crossing(y, z);
        if crossing[0] < crossing[1]
            && let Ok((label, run)) = self.run_at([crossing[0], y, z])
            && label == self.label
            && cut.is_held(crossing, run)
        {
            self.visit(y, z, IN_SPAN, run);
            return true;
        }
        false
    }
}
