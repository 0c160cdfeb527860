//! Finds the nearest of many small things. Unlike an R-tree from a library, it lets a search skip whole branches.

use std::array::from_fn;
use std::ops::Range;

use crate::Point;

const LEAF_ITEMS: usize = 8;

/// A box's low and high corner.
type Corners = [Point; 2];

/// Node 1 has all items, and the nodes `2n` and `2n + 1` have the halves of node `n`.
pub struct BoxTree {
    items: Vec<u32>,
    boxes: Vec<Corners>,
}

fn halves(items: &Range<usize>) -> Option<[Range<usize>; 2]> {
    let middle = items.start.midpoint(items.end);
    (items.len() > LEAF_ITEMS).then_some([items.start..middle, middle..items.end])
}

fn around(points: impl Iterator<Item = Point>) -> Corners {
    let grow = |[low, high]: Corners, at: Point| [from_fn(|a| low[a].min(at[a])), from_fn(|a| high[a].max(at[a]))];
    points.fold([[f32::INFINITY; 3], [f32::NEG_INFINITY; 3]], grow)
}

impl BoxTree {
    /// Each item lies between its two `ends`.
    pub fn new(items: impl Iterator<Item = u32>, ends: impl Fn(u32) -> [Point; 2]) -> Self {
        fn sort(items: &mut [(Point, u32)], [low, high]: Corners) {
            let Some([first, _]) = halves(&(0..items.len())) else { return };
            let axis = (0..3).max_by(|&a, &b| (high[a] - low[a]).total_cmp(&(high[b] - low[b]))).unwrap_or(0);
            items.select_nth_unstable_by(first.end, |a, b| a.0[axis].total_cmp(&b.0[axis]));
            let (first, second) = items.split_at_mut(first.end);
            [first, second].into_iter().for_each(|half| sort(half, around(half.iter().map(|item| item.0))));
        }
        let mut sorted: Vec<_> = items.map(|item| (ends(item)[0], item)).collect();
        let all = around(sorted.iter().map(|item| item.0));
        sort(&mut sorted, all);
        let mut tree = Self { items: sorted.into_iter().map(|item| item.1).collect(), boxes: Vec::new() };
        let of_leaf = |items: &[u32]| around(items.iter().flat_map(|&item| ends(item)));
        tree.boxes = tree.for_each_node(of_leaf, |a, b| around(a.into_iter().chain(b)));
        tree
    }

    /// A value for each node, from those of the leaves.
    pub fn for_each_node<T: Copy + Default>(&self, of_leaf: impl Fn(&[u32]) -> T, join: impl Fn(T, T) -> T) -> Vec<T> {
        let mut values = vec![T::default(); 2 * self.items.len().div_ceil(LEAF_ITEMS).next_power_of_two()];
        let (mut nodes, mut next) = (vec![(1, 0..self.items.len())], 0);
        while let Some((node, items)) = nodes.get(next).cloned() {
            nodes.extend(halves(&items).into_iter().flat_map(|halves| (2 * node..).zip(halves)));
            next += 1;
        }
        for (node, items) in nodes.into_iter().rev() {
            values[node] = if halves(&items).is_some() {
                join(values[2 * node], values[2 * node + 1])
            } else {
                of_leaf(&self.items[items])
            };
        }
        values
    }

    /// The items, with neighbours together.
    pub fn items(&self) -> &[u32] {
        &self.items
    }

    /// Visits each item that may lie within the root of `squared` of a point. `visit` returns the new bound.
    pub fn search(
        &self,
        point: Point,
        mut squared: f32,
        is_skipped: impl Fn(usize) -> bool,
        mut visit: impl FnMut(u32) -> f32,
    ) {
        self.descend((1, 0..self.items.len()), point, &mut squared, &is_skipped, &mut visit);
    }

    fn descend(
        &self,
        (node, items): (usize, Range<usize>),
        point: Point,
        squared: &mut f32,
        is_skipped: &impl Fn(usize) -> bool,
        visit: &mut impl FnMut(u32) -> f32,
    ) {
        let Some([first, second]) = halves(&items) else {
            return self.items[items].iter().for_each(|&item| *squared = visit(item));
        };
        let gap = |[low, high]: Corners| {
            (0..3).map(|a| (low[a] - point[a]).max(point[a] - high[a]).max(0.0).powi(2)).sum::<f32>()
        };
        let mut children = [(2 * node, first), (2 * node + 1, second)].map(|child| (gap(self.boxes[child.0]), child));
        if children[1].0 < children[0].0 {
            children.swap(0, 1);
        }
        for (gap, child) in children {
            if gap <= *squared && !is_skipped(child.0) {
                self.descend(child, point, squared, is_skipped, visit);
            }
        }
    }
}
