//! An order of tasks of which every start is a stratified sample, so that sampling may stop at any time.

/// The numbers below `count`. The first 2ᵏ hold one from each 2ᵏth of the range, chosen by `seed`.
pub fn spread(count: u32, seed: u64) -> impl Iterator<Item = u32> {
    let (bits, seed) = (u64::from(count).next_power_of_two().ilog2(), fastrand::Rng::with_seed(seed).u64(..));
    // Turns alternate between the halves of each range, and a coin for that range says which half goes first.
    let descend = move |turn: u64| {
        let coin = |range: u64| fastrand::Rng::with_seed(seed ^ range.wrapping_mul(0x9e37_79b9_7f4a_7c15)).u64(0..2);
        (0..bits).fold(1, |range, level| range * 2 + ((turn >> level & 1) ^ coin(range))) - (1 << bits)
    };
    (0..1 << bits).map(descend).filter(move |&place| place < count.into()).map(|place| place as u32)
}

/// The task at a place along a curve that keeps neighbours together. Tasks are numbered with x fastest.
pub fn task_at(grid: [u32; 3], mut place: u32) -> u32 {
    let (mut first, mut size) = ([0; 3], grid);
    while let Some(axis) = (0..3).filter(|&axis| size[axis] > 1).max_by_key(|&axis| size[axis]) {
        let half = size[axis] / 2;
        let below = size.iter().product::<u32>() / size[axis] * half;
        if place < below {
            size[axis] = half;
        } else {
            (place, first[axis], size[axis]) = (place - below, first[axis] + half, size[axis] - half);
        }
    }
    first[0] + grid[0] * (first[1] + grid[1] * first[2])
}
