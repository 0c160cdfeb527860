//! Gives each label whatever it encloses: background and other labels alike.
//!
//! The search runs on the graph of regions that touch, so its cost does not grow with the labels' boxes.

use cutout::{Cutout, spans};
use serde::{Deserialize, Serialize};

use crate::closing;
use crate::regions::{Regions, rebuild};

/// Which holes are filled. Each level includes those before it, and they are Igneous's 0 to 3.
///
/// At every level, what becomes of a face depends on that face alone, so tasks that share one still agree on it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Filling {
    /// None.
    #[default]
    Off,
    /// Those that one label encloses. This is Kimimaro's `fill_holes`.
    Enclosed,
    /// Those that a face of the cutout cuts open, if the label encloses them within that face.
    Cut,
    /// Those that leak through a gap of background up to two voxels wide. Such gaps are closed too.
    Leaking,
}

impl Filling {
    /// The levels, by Igneous's numbers.
    pub const LEVELS: [Self; 4] = [Self::Off, Self::Enclosed, Self::Cut, Self::Leaking];
}

/// Fills holes. A label that lies wholly in another's hole is gone afterwards.
pub fn fill_holes(cutout: &mut Cutout, filling: Filling) {
    if filling == Filling::Off || cutout.shape().contains(&0) {
        return;
    }
    if filling >= Filling::Cut {
        fill_faces(cutout);
    }
    if filling == Filling::Leaking {
        let mut grown = closing::dilate(cutout);
        fill_enclosed(&mut grown, |_| true);
        *cutout = closing::erode(&grown, cutout);
    } else {
        fill_enclosed(cutout, |_| true);
    }
}

/// Fills the holes of the labels that `fills` chooses.
pub(crate) fn fill_enclosed(cutout: &mut Cutout, fills: impl Fn(u64) -> bool) {
    let regions = Regions::find(cutout);
    if let Some(filled) = regions.relabel(&filled_ids(&regions, |id| fills(cutout.label(id)))) {
        *cutout = filled;
    }
}

/// Fills each face as a picture of its own.
fn fill_faces(cutout: &mut Cutout) {
    let shape = cutout.shape();
    if shape.contains(&1) {
        return;
    }
    let face = |axis: usize, at: usize| {
        let [u, v] = [[1, 2], [0, 2], [0, 1]][axis];
        let face = Cutout::from_fn([shape[u], shape[v], 1], |[i, j, _]| {
            let mut voxel = [at; 3];
            (voxel[u], voxel[v]) = (i, j);
            cutout.id_at(voxel).into()
        });
        let mut face = face.expect("a face is smaller than its cutout");
        fill_enclosed(&mut face, |_| true);
        face
    };
    let faces = [0, 1, 2].map(|axis| [0, shape[axis] - 1].map(|at| face(axis, at)));
    let face_at = |axis: usize, at: usize| [0, shape[axis] - 1].iter().position(|&end| end == at);
    *cutout = rebuild(cutout, |y, z, push| {
        // No hole reaches a face's rim, so the faces do not contradict each other.
        let in_face = face_at(2, z).map(|side| (&faces[2][side], y)).or(face_at(1, y).map(|side| (&faces[1][side], z)));
        if let Some((face, line)) = in_face {
            return push.runs(spans(face.row(line, 0)).map(|(id, x)| (face.label(id) as u32, x)));
        }
        let [first, last] = faces[0].each_ref().map(|face| face.label_at([y, z, 0]) as u32);
        let between = spans(cutout.row(y, z)).map(|(id, x)| (id, x.start.max(1)..x.end.min(shape[0] - 1)));
        push.run(first, 1);
        push.runs(between.filter(|(_, x)| !x.is_empty()));
        push.run(last, 1);
    });
}

/// The regions that touch each region, those nearest the cutout's faces first.
struct Graph {
    starts: Vec<usize>,
    neighbours: Vec<u32>,
    /// How many regions lie between each and the faces.
    depths: Vec<u32>,
}

impl Graph {
    fn new(regions: &Regions) -> Self {
        let (count, pairs) = (regions.all.len(), regions.touching());
        let mut starts = vec![0; count + 1];
        pairs.as_flattened().iter().for_each(|&region| starts[region as usize] += 1);
        (0..count).for_each(|region| starts[region + 1] += starts[region]);
        let mut neighbours = vec![0; 2 * pairs.len()];
        for [from, to] in pairs.into_iter().flat_map(|[a, b]| [[a, b], [b, a]]) {
            starts[from as usize] -= 1;
            neighbours[starts[from as usize]] = to;
        }
        let mut depths: Vec<_> =
            regions.all.iter().map(|region| if region.is_on_face { 0 } else { u32::MAX }).collect();
        let mut queue: Vec<_> = (0..count).filter(|&region| depths[region] == 0).collect();
        let mut next = 0;
        while let Some(&region) = queue.get(next) {
            for &neighbour in &neighbours[starts[region]..starts[region + 1]] {
                if depths[neighbour as usize] == u32::MAX {
                    depths[neighbour as usize] = depths[region] + 1;
                    queue.push(neighbour as usize);
                }
            }
            next += 1;
        }
        for range in starts.windows(2) {
            neighbours[range[0]..range[1]].sort_unstable_by_key(|&region| (depths[region as usize], region));
        }
        Self { starts, neighbours, depths }
    }

    fn around(&self, region: usize) -> impl Iterator<Item = usize> {
        self.neighbours[self.starts[region]..self.starts[region + 1]].iter().map(|&region| region as usize)
    }
}

/// Each region's id once the holes of the chosen ids are filled. Among nested holes, the outermost counts.
pub(crate) fn filled_ids(regions: &Regions, fills: impl Fn(u32) -> bool) -> Vec<u32> {
    let (graph, all) = (Graph::new(regions), &regions.all);
    // A hole's outermost region has the enclosing label as its first neighbour.
    let mut entrances: Vec<(u32, u32, usize)> = (0..all.len())
        .filter(|&region| graph.depths[region] > 0)
        .filter_map(|region| Some((all[graph.around(region).next()?].id, graph.depths[region], region)))
        .filter(|&(wall, ..)| wall != 0 && fills(wall))
        .collect();
    entrances.sort_unstable();

    let mut owners: Vec<_> = all.iter().map(|region| (u32::MAX, region.id)).collect();
    // For each region, the wall and the entrance of the last search that came to it.
    let mut seen = vec![(0, 0); all.len()];
    let (mut found, mut stack) = (Vec::new(), Vec::new());
    for (wall, depth, entrance) in entrances {
        if seen[entrance].0 == wall {
            continue;
        }
        seen[entrance] = (wall, entrance);
        found.clear();
        found.push(entrance);
        stack.clear();
        stack.push(graph.around(entrance));
        while let Some(neighbours) = stack.last_mut() {
            match neighbours.find(|&region| all[region].id != wall && seen[region] != (wall, entrance)) {
                None => drop(stack.pop()),
                // An earlier search that this one can meet did not end in a hole.
                Some(region) if graph.depths[region] == 0 || seen[region].0 == wall => break,
                Some(region) => {
                    seen[region] = (wall, entrance);
                    found.push(region);
                    stack.push(graph.around(region));
                }
            }
        }
        if stack.is_empty() {
            found.iter().for_each(|&region| owners[region] = owners[region].min((depth, wall)));
        }
    }
    owners.into_iter().map(|(_, id)| id).collect()
}
