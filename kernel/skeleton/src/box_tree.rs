//! Finds the nearest of many small things. Unlike an R-tree from a library, it lets a search skip whole branches.

use std::array::from_fn;

use crate::Point;

/// A leaf has this many items, and any other node this many children, so that vector instructions take them at once.
pub const WIDTH: usize = 8;

/// One number for each item of a leaf, or each child of a node.
pub type Lanes = [f32; WIDTH];

/// A box's low and high corner.
type Corners = [Point; 2];

const NOWHERE: Corners = [[f32::INFINITY; 3], [f32::NEG_INFINITY; 3]];

/// Leaves are level 0. Node `n` of any other level has the nodes from `n * WIDTH` on of the level below.
pub struct BoxTree {
    items: Vec<u32>,
    /// For each level, its nodes' boxes, with siblings side by side.
    boxes: Vec<Vec<[[Lanes; 3]; 2]>>,
}

/// Unlike `f32::max`, this is one instruction.
pub fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

/// Unlike `f32::min`, this is one instruction.
pub fn smaller(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

fn union([low, high]: Corners, [from, to]: Corners) -> Corners {
    [from_fn(|a| smaller(from[a], low[a])), from_fn(|a| larger(to[a], high[a]))]
}

/// Orders the items so that those of each node lie close together.
fn sort(items: &mut [(Point, u32)]) {
    if items.len() > WIDTH {
        let [low, high] = items.iter().map(|item| [item.0; 2]).fold(NOWHERE, union);
        let axis = (0..3).max_by(|&a, &b| (high[a] - low[a]).total_cmp(&(high[b] - low[b]))).unwrap_or(0);
        let middle = items.len().next_power_of_two() / 2;
        items.select_nth_unstable_by(middle, |a, b| a.0[axis].total_cmp(&b.0[axis]));
        <[_; 2]>::from(items.split_at_mut(middle)).into_iter().for_each(sort);
    }
}

impl BoxTree {
    /// Each item lies between its two `ends`.
    pub fn new(items: impl Iterator<Item = u32>, ends: impl Fn(u32) -> [Point; 2]) -> Self {
        let mut sorted: Vec<_> = items.map(|item| (ends(item)[0], item)).collect();
        sort(&mut sorted);
        let mut tree = Self { items: sorted.into_iter().map(|item| item.1).collect(), boxes: Vec::new() };
        let of_leaf = |items: &[u32]| items.iter().flat_map(|&item| ends(item)).map(|at| [at; 2]).fold(NOWHERE, union);
        let side_by_side = |boxes: &[Corners]| {
            from_fn(|side| from_fn(|axis| from_fn(|lane| boxes.get(lane).unwrap_or(&NOWHERE)[side][axis])))
        };
        let levels = tree.for_each_node(of_leaf, union);
        tree.boxes = levels.iter().map(|level| level.chunks(WIDTH).map(side_by_side).collect()).collect();
        tree
    }

    /// A value for each node of each level, from those of the leaves.
    pub fn for_each_node<T: Copy>(&self, of_leaf: impl Fn(&[u32]) -> T, join: impl Fn(T, T) -> T) -> Vec<Vec<T>> {
        let above = |level: &Vec<T>| {
            let parents = level.chunks(WIDTH).filter_map(|children| children.iter().copied().reduce(&join));
            (level.len() > WIDTH).then(|| parents.collect())
        };
        std::iter::successors(Some(self.items.chunks(WIDTH).map(of_leaf).collect()), above).collect()
    }

    /// The items, leaf by leaf.
    pub fn items(&self) -> &[u32] {
        &self.items
    }

    /// The items of one leaf. The last leaf repeats its last item to be full.
    pub fn leaf(&self, leaf: usize) -> [u32; WIDTH] {
        from_fn(|lane| self.items[(leaf * WIDTH + lane).min(self.items.len() - 1)])
    }

    /// Visits each leaf that may lie within the root of `squared` of a point, nearest first. `visit` returns the new bound.
    pub fn search(
        &self,
        point: Point,
        mut squared: f32,
        is_skipped: impl Fn(usize, usize) -> bool,
        mut visit: impl FnMut(usize) -> f32,
    ) {
        if !self.items.is_empty() {
            self.descend((self.boxes.len() - 1, 0), point, &mut squared, &is_skipped, &mut visit);
        }
    }

    fn descend(
        &self,
        (level, parent): (usize, usize),
        point: Point,
        squared: &mut f32,
        is_skipped: &impl Fn(usize, usize) -> bool,
        visit: &mut impl FnMut(usize) -> f32,
    ) {
        const LANE_BITS: u32 = WIDTH as u32 - 1;
        let ([low, high], mut gaps) = (&self.boxes[level][parent], [0.0; WIDTH]);
        for (axis, at) in point.into_iter().enumerate() {
            for (lane, gap) in gaps.iter_mut().enumerate() {
                *gap += larger(larger(low[axis][lane] - at, at - high[axis][lane]), 0.0).powi(2);
            }
        }
        // The bits of a gap sort as it does. Its last ones make room for the lane, which only makes it smaller.
        let mut keys: [u32; WIDTH] = from_fn(|lane| gaps[lane].to_bits() & !LANE_BITS | lane as u32);
        loop {
            let nearest = keys.into_iter().fold(u32::MAX, u32::min);
            if nearest & !LANE_BITS > smaller(*squared, f32::MAX).to_bits() {
                return;
            }
            keys = keys.map(|key| if key == nearest { u32::MAX } else { key });
            let node = parent * WIDTH + (nearest & LANE_BITS) as usize;
            match level {
                _ if is_skipped(level, node) => {}
                0 => *squared = visit(node),
                _ => self.descend((level - 1, node), point, squared, is_skipped, visit),
            }
        }
    }
}
