//! Floods one plane, a run at a time. A run's share of the area is exact, and has a closed form.

use std::{array::from_fn, collections::BTreeSet};

use super::{Extent, Mosaic, Plane, Section};

/// No component of a normal is smaller, so that no formula needs a special case.
const LEAST_COMPONENT: f64 = 1e-6;
/// A plane that only grazes a voxel's edge still passes from there to the next.
const GRAZE: f64 = 1e-5;
const NONE: u32 = u32::MAX;

/// The voxels of one run that the plane passes through.
#[derive(Clone, Copy)]
struct Strip {
    x: [i32; 2],
    y: i32,
    z: i32,
    /// The strip found before it in the same row.
    earlier: u32,
    /// Whether the plane passes through no other voxel of the row.
    is_whole_row: bool,
}

/// The plane `normal` · (p − `centre`) = 0 in voxel indices, with a positive x component.
struct Cut {
    centre: [i32; 3],
    normal: [f64; 3],
    over_x: f64,
    /// Half of how far the row's own y and z can move the product: the larger part and the smaller.
    spreads: [f64; 2],
    over_spreads: [f64; 2],
    /// The plane's area within one row.
    row_area: f64,
}

impl Cut {
    fn new(plane: &Plane, size: [f64; 3]) -> Self {
        let length = |vector: [f64; 3]| vector.iter().map(|part| part * part).sum::<f64>().sqrt();
        let sign = if plane.normal[0] < 0.0 { -1.0 } else { 1.0 };
        let scaled: [f64; 3] = from_fn(|axis| sign * f64::from(plane.normal[axis]) * size[axis]);
        let normal = scaled.map(|part| part / length(scaled));
        let normal = normal.map(|part| if part.abs() >= LEAST_COMPONENT { part } else { LEAST_COMPONENT });
        let physical = from_fn(|axis| normal[axis] / size[axis]);
        let [y, z] = [normal[1].abs() / 2.0, normal[2].abs() / 2.0];
        Self {
            centre: plane.voxel,
            normal,
            over_x: 1.0 / normal[0],
            spreads: [y.max(z), y.min(z)],
            over_spreads: [0.5 / y.max(z), 0.125 / (y * z)],
            row_area: size[1] * size[2] * length(physical) / physical[0],
        }
    }

    fn offset(&self, y: i32, z: i32) -> f64 {
        self.normal[1] * f64::from(y - self.centre[1]) + self.normal[2] * f64::from(z - self.centre[2])
    }

    /// The voxels of a row that the plane passes through, within `limits`.
    fn crossing(&self, y: i32, z: i32, limits: [i32; 2]) -> [i32; 2] {
        let middle = f64::from(self.centre[0] - limits[0]) + 0.5 - self.offset(y, z) * self.over_x;
        let reach = (self.spreads[0] + self.spreads[1] + GRAZE) * self.over_x;
        let within = |x: f64| limits[0] + (x as i32).clamp(0, limits[1] - limits[0]);
        [within(middle - reach), within(middle + reach + 1.0)]
    }

    /// The share of the plane's area within a row that lies in these voxels.
    fn share(&self, strip: &Strip) -> f64 {
        let ([wide, narrow], offset) = (self.spreads, self.offset(strip.y, strip.z));
        // The distribution of a sum of two uniform numbers, less a half.
        let below = |x: i32| {
            let level = self.normal[0] * (f64::from(x - self.centre[0]) - 0.5) + offset;
            let distance = level.abs().min(wide + narrow);
            let in_corner = (distance - (wide - narrow)).max(0.0);
            (distance * self.over_spreads[0] - in_corner * in_corner * self.over_spreads[1]).copysign(level)
        };
        below(strip.x[1]) - below(strip.x[0])
    }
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
    /// For each row, its latest strip. An entry counts only if that strip is in that row, so none is ever cleared.
    latest: Vec<u32>,
    progress: Progress,
    pub lacking: BTreeSet<Extent>,
}

impl<'a> Flood<'a> {
    pub fn new(mosaic: &'a Mosaic, size: [f64; 3]) -> Self {
        let [min, max] = mosaic.bounds;
        let latest = vec![0; (max[1] - min[1]) as usize * (max[2] - min[2]) as usize];
        Self { mosaic, size, strips: Vec::new(), latest, progress: Progress::Whole, lacking: BTreeSet::new() }
    }

    /// `None` if the section runs into a tile that is lacking.
    pub fn measure(&mut self, plane: &Plane) -> Option<Section> {
        let ([min, max], [x, y, z]) = (self.mosaic.bounds, plane.voxel);
        if (0..3).any(|axis| !(min[axis]..max[axis]).contains(&plane.voxel[axis])) {
            return Some(Section::default());
        }
        let cut = Cut::new(plane, self.size);
        self.strips.clear();
        self.progress = Progress::Whole;
        self.enter(&cut, plane.label, [x, x + 1], y, z);
        let (mut rows, mut contacts, mut next) = (0.0, 0, 0);
        while let Some(&strip @ Strip { x: [start, end], y, z, is_whole_row, .. }) = self.strips.get(next) {
            if self.progress == Progress::Futile {
                break;
            }
            next += 1;
            rows += cut.share(&strip);
            contacts |= u8::from(start == min[0]) | u8::from(end == max[0]) << 1;
            let sides = [(y == min[1], -1, 0), (y + 1 == max[1], 1, 0), (z == min[2], 0, -1), (z + 1 == max[2], 0, 1)];
            for (side, (is_last, dy, dz)) in sides.into_iter().enumerate() {
                if is_last {
                    contacts |= 4 << side;
                } else {
                    self.enter(&cut, plane.label, [start - 1, end + 1], y + dy, z + dz);
                }
            }
            if !is_whole_row {
                // The run may go on in the next tile.
                self.enter(&cut, plane.label, [start - 1, end + 1], y, z);
            }
        }
        (self.progress == Progress::Whole).then_some(Section { area: (rows * cut.row_area) as f32, contacts })
    }

    /// Adds the new strips of a row that have a voxel in `near`.
    #[inline(always)]
    fn enter(&mut self, cut: &Cut, label: u64, near: [i32; 2], y: i32, z: i32) {
        let [min, max] = self.mosaic.bounds;
        let slot = (y - min[1]) as usize + (max[1] - min[1]) as usize * (z - min[2]) as usize;
        match self.strips.get(self.latest[slot] as usize).filter(|strip| strip.y == y && strip.z == z) {
            Some(strip) if strip.is_whole_row => {}
            Some(_) => self.search(cut, label, near, [y, z], slot, self.latest[slot]),
            None => self.search(cut, label, near, [y, z], slot, NONE),
        }
    }

    fn search(&mut self, cut: &Cut, label: u64, near: [i32; 2], [y, z]: [i32; 2], slot: usize, mut latest: u32) {
        let crossing = cut.crossing(y, z, self.mosaic.bounds.map(|corner| corner[0]));
        let (mut x, end) = (near[0].max(crossing[0]), near[1].min(crossing[1]));
        while x < end {
            let strip = |number: u32| self.strips.get(number as usize);
            let mut known = std::iter::successors(strip(latest), |later| strip(later.earlier));
            if let Some(strip) = known.find(|strip| (strip.x[0]..strip.x[1]).contains(&x)) {
                x = strip.x[1];
                continue;
            }
            let (cutout, origin, stretch) = match self.mosaic.holder([x, y, z]) {
                Ok(holder) => holder,
                Err(tile) => {
                    let is_scout = self.lacking.insert(tile) || self.progress == Progress::Scouting;
                    self.progress = if is_scout { Progress::Scouting } else { Progress::Futile };
                    return;
                }
            };
            let row = cutout.row((y - origin[1]) as usize, (z - origin[2]) as usize);
            let run = row.partition_point(|run| i32::from(run.end) <= x - origin[0]);
            x = (origin[0] + i32::from(row[run].end)).min(stretch[1]).min(crossing[1]);
            if cutout.label(row[run].id) == label {
                let start = origin[0] + run.checked_sub(1).map_or(0, |before| i32::from(row[before].end));
                let span = [start.max(stretch[0]).max(crossing[0]), x];
                let earlier = std::mem::replace(&mut latest, self.strips.len() as u32);
                self.latest[slot] = latest;
                self.strips.push(Strip { x: span, y, z, earlier, is_whole_row: span == crossing });
            }
        }
    }
}
