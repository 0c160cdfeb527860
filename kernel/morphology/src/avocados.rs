//! Joins a nucleus that was labelled apart to the cell around it.
//!
//! A nucleus is a thick region that one other label wraps. Where a face cuts the two, each may touch only the other,
//! and then the one that bulges is the nucleus.

use std::{array::from_fn, collections::BTreeMap};

use cutout::{Cutout, spans};
use foldhash::HashSet;

use crate::holes::{fill_enclosed, filled_ids};
use crate::regions::{Contact, Regions};

/// A nucleus is deeper than `soma_detect` divided by this, which is where Kimimaro's output changes.
const DEPTH_DIVISOR: f64 = 2.5;
/// The share of a nucleus's surface that its cell must touch.
const LEAST_SHARE: f64 = 0.75;
/// The same for a mere cap of it, which is thick only within a face.
const LEAST_SHARE_OF_CAP: f64 = 0.95;
/// See [`Surface::bulge`].
const LEAST_BULGE: f64 = 0.005;
const MOST_NESTED: usize = 8;

/// Gives each nucleus its cell's label, and fills the holes of those cells. Lengths are in the unit of `resolution`.
pub fn fix_avocados(cutout: &mut Cutout, resolution: [f64; 3], soma_detect: f32) {
    if cutout.shape().contains(&0) {
        return;
    }
    let mut cells = HashSet::default();
    for _ in 0..MOST_NESTED {
        let regions = Regions::find(cutout);
        let mut ids: Vec<_> = regions.all.iter().map(|region| region.id).collect();
        for (nucleus, cell) in nuclei(&regions, resolution, f64::from(soma_detect) / DEPTH_DIVISOR) {
            ids[nucleus] = cell;
            cells.insert(cutout.label(cell));
        }
        let Some(joined) = regions.relabel(&ids) else { break };
        *cutout = joined;
    }
    if !cells.is_empty() {
        fill_enclosed(cutout, |label| cells.contains(&label));
    }
}

/// Sums over the faces that a region shares with one label.
#[derive(Default)]
struct Surface {
    area: f64,
    positions: [f64; 3],
    normals: [f64; 3],
    positions_along_normals: f64,
}

impl Surface {
    fn add(&mut self, contact: &Contact, outward: f64, size: [f64; 3]) {
        let Contact { axis, x, y, z, .. } = contact;
        let mut middle = [(x.start + x.end) as f64 / 2.0, *y as f64 + 0.5, *z as f64 + 0.5];
        middle[*axis] -= 0.5;
        let area = x.len() as f64 * size[(axis + 1) % 3] * size[(axis + 2) % 3];
        self.area += area;
        (0..3).for_each(|axis| self.positions[axis] += area * middle[axis] * size[axis]);
        self.normals[*axis] += area * outward;
        self.positions_along_normals += area * outward * middle[*axis] * size[*axis];
    }

    /// About 0.15 for a ball or half of one, 0 for a plane, and negative for a hollow.
    fn bulge(&self) -> f64 {
        let of_centroid: f64 = (0..3).map(|axis| self.normals[axis] * self.positions[axis] / self.area).sum();
        (self.positions_along_normals - of_centroid) / (self.area * self.area.sqrt())
    }
}

/// Each region that is a nucleus, with its cell's id.
fn nuclei(regions: &Regions, size: [f64; 3], depth: f64) -> Vec<(usize, u32)> {
    let least_shares = least_shares(regions, size, depth);
    let thick: HashSet<_> =
        regions.all.iter().zip(&least_shares).filter(|it| it.1.is_some()).map(|it| it.0.id).collect();
    if thick.is_empty() {
        return Vec::new();
    }
    let filled: Vec<_> = filled_ids(regions, |id| thick.contains(&id));
    let mut surfaces = foldhash::HashMap::<(usize, u32), Surface>::default();
    regions.for_each_contact(|contact| {
        let [low, high] = contact.regions.map(|region| region as usize);
        for (own, other, outward) in [(low, high, 1.0), (high, low, -1.0)] {
            // What lies in a region's own holes, or in one hole with it, is not around it.
            let is_inclusion = || filled[other] != regions.all[other].id && filled[other] == filled[own];
            if least_shares[own].is_some() && own != other && !is_inclusion() {
                surfaces.entry((own, regions.all[other].id)).or_default().add(&contact, outward, size);
            }
        }
    });
    let surfaces: Vec<_> = surfaces.into_iter().collect::<BTreeMap<_, _>>().into_iter().collect();
    let nucleus = |surfaces: &[((usize, u32), Surface)]| {
        let whole: f64 = surfaces.iter().map(|(_, surface)| surface.area).sum();
        let ((region, cell), surface) = surfaces.iter().max_by(|a, b| a.1.area.total_cmp(&b.1.area))?;
        let is_wrapped = surface.area >= least_shares[*region]? * whole && surface.bulge() > LEAST_BULGE;
        (*cell != 0 && is_wrapped).then_some((*region, *cell))
    };
    surfaces.chunk_by(|a, b| a.0.0 == b.0.0).filter_map(nucleus).collect()
}

/// For each region that is thick enough to be a nucleus, how much of it a cell must touch.
fn least_shares(regions: &Regions, size: [f64; 3], depth: f64) -> Vec<Option<f64>> {
    let (cutout, shape) = (regions.cutout, regions.cutout.shape());
    let radii = size.map(|size| depth / size);
    let ball = Ball::new(radii, shape);
    let discs: [_; 3] = from_fn(|flat| Ball::new(from_fn(|axis| if axis == flat { 0.0 } else { radii[axis] }), shape));
    let mut shares = vec![None; regions.all.len()];
    for (y, z) in cutout.rows() {
        for ((id, x), &region) in spans(cutout.row(y, z)).zip(regions.row(y, z)) {
            let share = &mut shares[region as usize];
            if id == 0 || *share == Some(LEAST_SHARE) {
                continue;
            }
            let is_on_face = |axis: usize, at: usize| at == 0 || at + 1 == shape[axis];
            let fits = |ball: &Ball, centres| ball.fits(cutout, id, centres, y, z);
            if (x.len() as f64 >= radii[0] || x.len() == shape[0]) && fits(&ball, [x.start, x.end]) {
                *share = Some(LEAST_SHARE);
            } else if share.is_none()
                && ([x.start, x.end - 1].into_iter().any(|at| is_on_face(0, at) && fits(&discs[0], [at, at + 1]))
                    || is_on_face(1, y) && fits(&discs[1], [x.start, x.end])
                    || is_on_face(2, z) && fits(&discs[2], [x.start, x.end]))
            {
                *share = Some(LEAST_SHARE_OF_CAP);
            }
        }
    }
    shares
}

/// A ball as rows: the steps along y and z from its centre, and how far it reaches along x there.
struct Ball(Vec<([isize; 2], usize)>);

impl Ball {
    fn new(radii: [f64; 3], shape: [usize; 3]) -> Self {
        let steps = |axis: usize| {
            let most = radii[axis].min(shape[axis] as f64 - 1.0) as isize;
            (-most..=most).map(move |step| (step, if step == 0 { 0.0 } else { step as f64 / radii[axis] }))
        };
        let rows = steps(2).flat_map(|(dz, z)| steps(1).map(move |(dy, y)| ([dy, dz], 1.0 - y * y - z * z)));
        let reach = |left: f64| (left.sqrt() * radii[0]).min(shape[0] as f64) as usize;
        let mut rows: Vec<_> = rows.filter(|row| row.1 >= 0.0).map(|(steps, left)| (steps, reach(left))).collect();
        // The middle row and then the rim, where a ball that does not fit shows it soonest.
        rows.sort_by_key(|&(steps, reach)| (steps != [0, 0], reach));
        Self(rows)
    }

    /// Whether the ball lies in `id` for some centre in this range of a row. Outside the cutout, anything fits.
    fn fits(&self, cutout: &Cutout, id: u32, [mut start, mut end]: [usize; 2], y: usize, z: usize) -> bool {
        let [width, height, depth] = cutout.shape();
        self.0.iter().all(|&([dy, dz], reach)| {
            let (y, z) = (y.wrapping_add_signed(dy), z.wrapping_add_signed(dz));
            if y >= height || z >= depth {
                return true;
            }
            let centres = |(_, x): (u32, std::ops::Range<usize>)| {
                let first = if x.start == 0 { 0 } else { x.start + reach };
                start.max(first)..end.min(if x.end == width { width } else { x.end.saturating_sub(reach) })
            };
            let runs = spans(cutout.row(y, z)).filter(|run| run.0 == id);
            let widest = runs.map(centres).max_by_key(|centres| centres.len()).unwrap_or_default();
            (start, end) = (widest.start, widest.end);
            start < end
        })
    }
}
