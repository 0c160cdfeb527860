//! Joins a label's trees across gaps in its voxels.

use std::cmp::Reverse;

use foldhash::HashSet;

use crate::Point;
use crate::box_tree::BoxTree;
use crate::graph::{self, Adjacency, Components, Edge, NONE, Sets, Walk};

/// A neurite that is cut has tips in the corners of the cut. A branch leads only to such a corner if it stays within
/// the link's length and this many of the neurite's radii of the link's end.
const CORNER_RADII: f32 = 3.0;
/// How many steps from a link that radius is looked for.
const RADIUS_STEPS: usize = 32;
/// Allows for rounding in a difference of distances.
const ROUNDING: f32 = 1.001;

/// The shortest links between vertices that join the trees into as few as can be, none longer than `longest`. Of the
/// vertices with no edge, only `hubs` count.
///
/// In each round every group of trees finds its nearest other, which at least halves their number.
pub fn shortest_links(points: &[Point], edges: &[Edge], hubs: &[u32], longest: f32) -> Vec<Edge> {
    let (trees, degrees) = (Components::new(points.len(), edges), graph::degrees(points.len(), edges));
    let used: Vec<_> = (0..points.len() as u32).filter(|&at| degrees[at as usize] > 0 || hubs.contains(&at)).collect();
    if used.iter().all(|&vertex| trees.of[vertex as usize] == trees.of[used[0] as usize]) {
        return Vec::new();
    }
    let index = BoxTree::new(used.iter().copied(), |vertex| [points[vertex as usize]; 2]);
    let (mut groups, mut links, mut is_alone) = (Sets::new(trees.count), Vec::new(), vec![false; trees.count]);
    // For each vertex, a distance within which no other group lies.
    let mut clear = vec![0.0_f32; points.len()];
    loop {
        let group_of: Vec<_> = trees.of.iter().map(|&tree| groups.find(tree)).collect();
        let (group, mut sizes) = (|vertex: u32| group_of[vertex as usize], vec![0_u32; trees.count]);
        index.items().iter().for_each(|&vertex| sizes[group(vertex) as usize] += 1);
        // The others find the largest, so it need not search itself.
        let largest = (0..trees.count).filter(|&group| !is_alone[group]).max_by_key(|&group| sizes[group]);
        let same = |a, b| if a == b { a } else { NONE };
        let only_group =
            index.for_each_node(|items| items.iter().map(|&it| group(it)).reduce(same).unwrap_or(NONE), same);

        // For each group, a squared length as bits that sort as it does, and the link.
        let mut best = vec![((longest * longest).to_bits(), [NONE; 2]); trees.count];
        // The last vertex that searched, and how far from it the nearest other group is.
        let mut last = (used[0], 0.0);
        for &vertex in &used {
            let (own, point) = (group(vertex), points[vertex as usize]);
            if is_alone[own as usize] || largest == Some(own as usize) {
                continue;
            }
            let (best, clear) = (&mut best[own as usize], &mut clear[vertex as usize]);
            if group(last.0) == own {
                *clear = clear.max(last.1 - graph::length(points, [last.0, vertex]));
            }
            if *clear > ROUNDING * f32::from_bits(best.0).sqrt() {
                continue;
            }
            // Searching farther than a link may be long lets the next vertices do without.
            let mut nearest = ((4.0 * longest * longest).to_bits(), [NONE; 2]);
            let bound = f32::from_bits(nearest.0);
            let visit = |leaf| {
                for other in index.leaf(leaf) {
                    let squared = graph::squared_distance(point, points[other as usize]).to_bits();
                    if squared <= nearest.0 && group(other) != own {
                        nearest = nearest.min((squared, [vertex.min(other), vertex.max(other)]));
                    }
                }
                f32::from_bits(nearest.0)
            };
            index.search(point, bound, |level, node| only_group[level][node] == own, visit);
            (*best, *clear) = (nearest.min(*best), f32::from_bits(nearest.0).sqrt());
            last = (vertex, *clear);
        }
        (0..trees.count)
            .filter(|&group| Some(group) != largest)
            .for_each(|group| is_alone[group] = best[group].1[0] == NONE);
        best.retain(|link| link.1[0] != NONE);
        if best.is_empty() {
            return links;
        }
        best.sort_unstable();
        links.extend(
            best.into_iter().map(|link| link.1).filter(|link| groups.unite(link.map(|end| trees.of[end as usize]))),
        );
    }
}

/// Adds the links, and returns them. A link to less than `least_cable` that leads nowhere else is not made, so that
/// such specks are dropped as usual.
pub fn heal(
    points: &[Point],
    radii: &[f32],
    hubs: &[u32],
    edges: &mut Vec<Edge>,
    [longest, least_cable]: [f64; 2],
) -> Vec<Edge> {
    let mut links = shortest_links(points, edges, hubs, longest as f32);
    if links.is_empty() {
        return links;
    }
    let trees = Components::new(points.len(), edges);
    let (tree, mut cable) = (|vertex: u32| trees.of[vertex as usize], super::cable_of(points, &trees, hubs, edges));
    let between: Vec<_> = links.iter().map(|link| link.map(tree)).collect();
    let mut longest_first = between.concat();
    longest_first.sort_by(|&a, &b| cable[b as usize].total_cmp(&cable[a as usize]));
    let Walk { order, parents } = Walk::new(&Adjacency::new(trees.count, &between), longest_first);
    for child in order.into_iter().rev().map(|tree| tree as usize).filter(|&tree| parents[tree] as usize != tree) {
        cable[parents[child] as usize] += cable[child];
    }
    links.retain(|link| link.iter().all(|&end| cable[tree(end) as usize] >= least_cable));
    edges.extend(&links);
    remove_corners(points, radii, hubs, &links, edges);
    links
}

/// Around each end of a link, keeps only the ways that lead on. That also drops a sliver between two gaps that cross.
fn remove_corners(points: &[Point], radii: &[f32], hubs: &[u32], links: &[Edge], edges: &mut Vec<Edge>) {
    let (adjacency, mut is_kept) = (Adjacency::new(points.len(), edges), vec![true; edges.len()]);
    for (link, end) in links.iter().flat_map(|&link| link.map(|end| (link, end))).filter(|it| !hubs.contains(&it.1)) {
        let walk = |stops: &dyn Fn(&Step) -> bool| {
            let (mut steps, mut seen) = (vec![Step { vertex: end, ..Step::default() }], HashSet::from_iter([end]));
            let mut from = 0;
            while let Some(&step) = steps.get(from) {
                let onwards = adjacency.at(step.vertex).filter(|next| is_kept[next.0] && !stops(&step));
                let new = onwards.filter(|next| seen.insert(next.1));
                steps.extend(new.map(|(edge, vertex)| Step { vertex, edge, from, count: step.count + 1 }));
                from += 1;
            }
            steps
        };
        let is_hub = |step: &Step| hubs.contains(&step.vertex);
        let near = walk(&|step| step.count == RADIUS_STEPS || is_hub(step));
        let radius = near.iter().filter(|it| !is_hub(it)).map(|it| radii[it.vertex as usize]).fold(0.0, f32::max);
        let away = |step: &Step| graph::length(points, [end, step.vertex]);
        let leads_on = |step: &Step| away(step) > CORNER_RADII * radius + graph::length(points, link) || is_hub(step);
        let steps = walk(&leads_on);

        let (mut is_needed, mut ways) = (vec![false; steps.len()], 0);
        let mut goals: Vec<_> = (1..steps.len()).collect();
        goals.sort_by_key(|&goal| Reverse((leads_on(&steps[goal]), away(&steps[goal]).to_bits())));
        for goal in goals {
            let back = std::iter::successors(Some(goal), |&at| Some(steps[at].from).filter(|&from| from > 0));
            let new: Vec<_> = back.take_while(|&at| !is_needed[at]).collect();
            let is_new_way = new.last().is_some_and(|&at| steps[at].from == 0);
            // Where the neurite ends nearby, its farthest vertex stays as its tip.
            if leads_on(&steps[goal]) || is_new_way && ways < 2 {
                new.into_iter().for_each(|at| is_needed[at] = true);
                ways += usize::from(is_new_way);
            }
        }
        steps.iter().zip(is_needed).skip(1).for_each(|(step, is_needed)| is_kept[step.edge] = is_needed);
    }
    graph::retain_numbered(edges, |edge| is_kept[edge]);
}

/// How a walk came to a vertex: along which edge, from which earlier step, and in how many steps.
#[derive(Clone, Copy, Default)]
struct Step {
    vertex: u32,
    edge: usize,
    from: usize,
    count: usize,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_links_are_those_of_a_search_of_every_pair() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let count = 2 * random.u32(1..80);
            let points: Vec<Point> = (0..count).map(|_| [(); 3].map(|()| random.u32(..40) as f32)).collect();
            let edges: Vec<_> = (1..count).filter(|at| at % 2 == 1 || random.bool()).map(|at| [at - 1, at]).collect();
            let longest = random.f32() * 20.0;

            let mut pairs: Vec<_> = (0..count).flat_map(|b| (0..b).map(move |a| [a, b])).collect();
            pairs.sort_by(|&a, &b| graph::length(&points, a).total_cmp(&graph::length(&points, b)));
            let mut sets = Sets::new(points.len());
            assert!(edges.iter().all(|&edge| sets.unite(edge)));
            pairs.retain(|&pair| graph::length(&points, pair) <= longest && sets.unite(pair));

            let lengths = |links: &[Edge]| {
                let mut all: Vec<_> = links.iter().map(|&link| graph::length(&points, link).to_bits()).collect();
                all.sort_unstable();
                all
            };
            assert_eq!(lengths(&shortest_links(&points, &edges, &[], longest)), lengths(&pairs), "seed {seed}");
        }
    }
}
