//! Merges and indexes synthetic fragments on one thread, and prints what each step took as JSON lines.
//!
//! Usage: `scale FOLDER X,Y,Z SIDE LABELS_A_TASK STEPS [lattice] [undivided]`, with the tasks along each axis. The
//! folder must be new. `lattice` adds a giant label, and `undivided` gives one task of each step all of the job.

mod synthetic;

use std::error::Error;
use std::path::Path;
use std::time::Instant;

use fragment::Fragment;
use serde_json::json;
use skeleton::Label;
use skelfleet_merge::Step;
use store::{Location, Store};
use synthetic::Tissue;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [folder, grid, side, labels, steps, options @ ..] = &args[..] else { return Err("too few arguments".into()) };
    let wants = |option: &str| options.iter().any(|given| given == option);
    let grid = serde_json::from_str(&format!("[{grid}]"))?;
    let tissue = Tissue { grid, side: side.parse()?, labels_a_task: labels.parse()?, steps: steps.parse()? };
    rayon::ThreadPoolBuilder::new().num_threads(1).build_global()?;
    let (folder, root) = (Path::new(folder), Store::open(&Location::from_path(folder)?).await?);
    let merger = tissue.merger(&root, folder.join("scratch"));
    for task in 0..merger.geometry.task_count() as u32 {
        let (cut, mut pieces) = (tissue.cut(task), tissue.pieces(task));
        pieces.extend(wants("lattice").then(|| synthetic::lattice(&cut)));
        let file = Fragment::new(task, &cut, &pieces).with_notes(b"");
        merger.fragments.create(&fragment::Name::first(task).key(), file).await?;
    }

    for step in Step::ALL {
        let (before, started, tasks) = (root.counts(), cpu_seconds()?, merger.missing(step).await?);
        for &task in &tasks {
            merger.run(step, task).await?;
        }
        if step == Step::Plan && wants("undivided") {
            let mut plan = merger.plan().await?;
            (plan.group_ends, plan.merge_tasks, plan.spatial_tasks) = (vec![merger.geometry.task_count() as u32], 1, 1);
            merger.work.put("plan.json", serde_json::to_vec(&plan)?).await?;
        }
        let (seconds, after) = (cpu_seconds()? - started, root.counts());
        let (gets, puts) = (after.gets - before.gets, after.puts - before.puts);
        println!("{}", json!({"step": step, "tasks": tasks.len(), "seconds": seconds, "gets": gets, "puts": puts}));
    }

    // Each look-up opens the file anew, as the command does.
    let (path, mut random) = (folder.join("out").join(index::FILE_NAME), fastrand::Rng::with_seed(1));
    let (mut label_seconds, mut box_seconds) = (Vec::new(), Vec::new());
    while label_seconds.len() < 200 {
        let label = Label(
            tissue.labels(random.u32(..merger.geometry.task_count() as u32)).next().ok_or("there are no labels")?,
        );
        let started = Instant::now();
        let Some(entry) = index::Index::open(&path)?.entry(label)? else { continue };
        label_seconds.push(started.elapsed().as_secs_f64());
        let (min, started) = (entry.bounds.inclusive_min.map(|at| at as f64), Instant::now());
        index::Index::open(&path)?.labels_in(min, min.map(|at| at + 2000.0))?;
        box_seconds.push(started.elapsed().as_secs_f64());
    }
    let report = merger.report().await?;
    println!("{}", json!({"report": report, "label": label_seconds, "box": box_seconds}));
    Ok(())
}

/// This process's user and system time, which Linux counts in hundredths.
fn cpu_seconds() -> Result<f64, Box<dyn Error>> {
    let stat = std::fs::read_to_string("/proc/self/stat")?;
    let ticks = stat.rsplit(") ").next().unwrap_or_default().split(' ').skip(11).take(2).map(str::parse::<f64>);
    Ok(ticks.sum::<Result<f64, _>>()? / 100.0)
}
