//! Says what dominates a bill, and what would lower it.

use fragment::{Blocks, Geometry};

use crate::{Estimate, GB, Layout};

/// An item is worth a remark from this share of the bill.
const NOTABLE: f64 = 0.25;
/// The side in nm of a cube as large as a voxel of 16×16×40. Finer voxels add time and little else.
const FINE_ENOUGH: f64 = 21.0;

pub fn advise(estimate: &Estimate, layout: &Layout) -> Vec<String> {
    let (bill, mut advice) = (&estimate.usd, Vec::new());
    let percent = |dollars: f64| 100.0 * dollars / estimate.total_usd;
    let is_notable = |dollars: f64| dollars > NOTABLE * estimate.total_usd;
    let triple = |[x, y, z]: [u32; 3]| format!("{x},{y},{z}");

    if is_notable(bill.egress) {
        advice.push(format!(
            "Egress is {:.0}% of the price: the job reads {:.1} GB of chunks. Run the workers in the cloud and region \
             that hold the volume and OUT, which in Google Cloud is --target google-batch-spot.",
            percent(bill.egress),
            estimate.input.bytes_read / GB,
        ));
    }
    if estimate.is_at_stores_limit {
        advice.push(
            "More machines will not help: these ask for all the GETs a second that the volume's store serves.".into(),
        );
    }
    let gets_a_task = estimate.input.gets / estimate.tasks as f64;
    if is_notable(bill.gets) && !layout.sharded && gets_a_task > 100.0 {
        advice.push(format!(
            "GETs are {:.0}% of the price: chunks of {} take {gets_a_task:.0} a task. Sharded input, or larger chunks, \
             would take far fewer.",
            percent(bill.gets),
            triple(layout.chunk),
        ));
    }
    let Geometry { shape, resolution: [x, y, z], .. } = layout.blocks.geometry;
    let is_cut = |axis: usize| layout.blocks.geometry.task_grid()[axis] > 1;
    if (0..3).any(|axis| is_cut(axis) && !shape[axis].is_multiple_of(layout.chunk[axis])) {
        let nearest = |axis: usize| {
            let chunk = layout.chunk[axis];
            (shape[axis].saturating_add(chunk / 2) / chunk).max(1) * chunk
        };
        let better_shape = [0, 1, 2].map(|a| if is_cut(a) { nearest(a) } else { shape[a] });
        let geometry = Geometry { shape: better_shape, ..layout.blocks.geometry };
        let better = Layout { blocks: Blocks { geometry, ..layout.blocks }, ..*layout };
        let saved = 1.0 - better.chunks_read() / layout.chunks_read();
        // A far larger task might not fit in memory.
        let growth: f64 = (0..3).map(|axis| f64::from(better_shape[axis]) / f64::from(shape[axis])).product();
        let voxels: f64 = better_shape.iter().map(|&side| f64::from(side)).product();
        if saved > 0.1 && (growth < 1.25 || voxels <= 512f64.powi(3)) {
            advice.push(format!(
                "The task shape is out of step with chunks of {}. --shape {} would read {:.0}% fewer chunks.",
                triple(layout.chunk),
                triple(better_shape),
                100.0 * saved,
            ));
        }
    }
    if x * y * z < FINE_ENOUGH.powi(3) / 2.0 && estimate.tasks > 1 {
        advice.push(format!(
            "Voxels of {x}×{y}×{z} nm are finer than most skeletons need. Each coarser --mip has 4 to 8 times fewer, \
             but loses neurites that are thinner than its voxels."
        ));
    }
    if estimate.peak_memory_bytes.is_some_and(|bytes| bytes as f64 > 2.0 * GB) {
        advice.push("A task takes more than the 2 GB that a vCPU is priced with. Use a smaller --shape.".into());
    }
    let fastest = estimate.fleets.iter().map(|quote| quote.wall_seconds).fold(f64::INFINITY, f64::min);
    if estimate.fleets.iter().any(|quote| quote.vcpus > estimate.vcpus) && fastest > 0.8 * estimate.wall_seconds {
        advice.push("More machines will not help: start-up and the longest tasks set this job's time.".into());
    }
    advice
}
