//! Agglomeration tables, jobs of some labels, and `update`.

use std::collections::BTreeMap;
use std::fs;
use std::process::Stdio;
use std::time::{Duration, Instant};

use cutout::Cutout;
use rusqlite::types::Value;

use crate::common::{RESOLUTION, Sandbox};

const SHAPE: [usize; 3] = [128, 64, 32];
const TASKS: &str = "--shape 32,32,32 --dust-threshold 100 --min-cable-length 200";

/// Four tubes along x, of which the first two touch. Each is cut into eight supervoxels, numbered from 1.
fn supervoxel([x, y, z]: [usize; 3]) -> u64 {
    let tube =
        [10..16, 16..22, 29..36, 50..56].iter().position(|rows| rows.contains(&y)).filter(|_| (8..13).contains(&z));
    tube.map_or(0, |tube| 1 + 8 * tube + (x + 5).min(127) / 16) as u64
}

fn supervoxels() -> Sandbox {
    Sandbox::with(&Cutout::from_fn(SHAPE, supervoxel).unwrap())
}

type Table = BTreeMap<u64, u64>;

/// Each tube is one object, from 100 on.
fn tubes() -> Table {
    (1..=32).map(|id| (id, 100 + (id - 1) / 8)).collect()
}

fn save(sandbox: &Sandbox, table: &Table) {
    let rows: String = table.iter().map(|(id, object)| format!("{id},{object}\n")).collect();
    fs::write(sandbox.path("table.csv"), format!("supervoxel_id,root_id\n{rows}")).unwrap();
}

fn run_flat(sandbox: &Sandbox, flags: &str, label: impl Fn([usize; 3]) -> u64) {
    fs::remove_dir_all(sandbox.path("fresh")).ok();
    sandbox.write_volume("flat", &Cutout::from_fn(SHAPE, label).unwrap(), [0; 3], RESOLUTION);
    sandbox.ok(&format!("run flat -o fresh {TASKS} {flags}"));
}

/// All that a reader can learn from a result, without where its bytes lie.
fn contents(sandbox: &Sandbox, out: &str) -> (BTreeMap<String, Vec<u8>>, Vec<Vec<Value>>, serde_json::Value) {
    let mut files = sandbox.result(out);
    files.retain(|name, _| !name.starts_with("fragments/") && !name.ends_with(".shard") && name != "index.sqlite");
    // A kill can leave the store's half-written copy of a file in a subfolder, which no reader asks for.
    files.retain(|name, _| !(name.contains('#') && name.contains('/')));
    fs::remove_dir_all(sandbox.path("swc")).ok();
    sandbox.ok(&format!("export {out} --swc swc"));
    files.extend(sandbox.files("swc"));
    let (index, mut rows) =
        (rusqlite::Connection::open(sandbox.path(&format!("{out}/index.sqlite"))).unwrap(), Vec::new());
    for table in ["skeletons", "file_lookup", "index_files", "file_bounds", "file_boxes"] {
        let mut query = index.prepare(&format!("SELECT * FROM {table} ORDER BY 1, 2")).unwrap();
        let columns = query.column_count();
        rows.extend(
            query
                .query_map([], |row| (0..columns).map(|column| row.get(column)).collect())
                .unwrap()
                .map(Result::unwrap),
        );
    }
    let mut totals = sandbox.json(&format!("{out}/report.json"))["result"].take();
    totals["cable_length"] = totals["cable_length"].as_f64().unwrap().round().into();
    (files, rows, totals)
}

#[test]
fn a_table_gives_the_bytes_of_the_flat_volume_and_links_nothing() {
    let (sandbox, table) = (supervoxels(), tubes());
    save(&sandbox, &table);
    fs::write(sandbox.path("points.csv"), "root_id,x,y,z\n101,33,13,9").unwrap();
    for flags in ["", "--labels 101 --fill-holes 2 --cross-section 3 --targets points.csv --targets-unit voxels"] {
        run_flat(&sandbox, flags, |at| table.get(&supervoxel(at)).copied().unwrap_or(0));
        sandbox.ok(&format!("run volume --agglomeration table.csv --delete-fragments {TASKS} {flags}"));
        assert_eq!(sandbox.result("volume/skeletons_mip_0"), sandbox.result("fresh"));
        assert!(sandbox.json("volume/info")["skeletons"].is_null());
        sandbox.fails("update volume/skeletons_mip_0", &["--keep-fragments", "a full run is needed"]);
        sandbox.ok("clean volume/skeletons_mip_0 --results");
    }
}

#[test]
fn a_table_that_could_mislead_is_refused() {
    let (sandbox, job) = (supervoxels(), format!("run volume --agglomeration table.csv {TASKS}"));
    fs::write(sandbox.path("table.csv"), "1,7\n2,7\n1,8").unwrap();
    sandbox.fails(&format!("{job} -o out"), &["table.csv", "the id 1 both to 7 and to 8"]);
    assert!(!sandbox.path("out").exists());
    save(&sandbox, &[(900, 901)].into());
    sandbox.fails(&format!("{job} -o other"), &["maps none of the volume's ids"]);

    // The first tube is named by an id of the last, which the table lacks.
    let table: Table = (1..=8).map(|id| (id, 32)).collect();
    save(&sandbox, &table);
    for unmapped in ["keep", "drop"] {
        sandbox
            .fails(&format!("{job} -o {unmapped}"), &["lacks the stored id 32", "--unmapped keep", "--unmapped drop"]);
        sandbox.ok(&format!("{job} -o {unmapped} --unmapped {unmapped}"));
        run_flat(&sandbox, "", |at| {
            *table.get(&supervoxel(at)).unwrap_or(&(supervoxel(at) * u64::from(unmapped == "keep")))
        });
        assert_eq!(contents(&sandbox, unmapped), contents(&sandbox, "fresh"));
    }
}

#[test]
fn the_check_for_lost_chunks_sees_objects() {
    let sandbox = supervoxels();
    save(&sandbox, &tubes());
    fs::remove_file(sandbox.path("volume/0/32-64_32-64_0-32.gz")).unwrap();
    sandbox.fails("run volume --agglomeration table.csv --labels 103", &["label 103 ends flat on both sides"]);
}

#[test]
fn some_labels_are_read_only_where_an_earlier_result_has_them() {
    let sandbox = supervoxels();
    sandbox.ok(&format!("run volume -o blind --labels 26 {TASKS}"));
    sandbox.ok(&format!("run volume {TASKS}"));
    sandbox.ok(&format!("estimate volume -o some --labels 26 {TASKS}"));
    sandbox.ok(&format!("run volume -o some --labels 26 {TASKS}"));
    assert_eq!(sandbox.result("some"), sandbox.result("blind"));
    let tasks = |out: &str| sandbox.json(&format!("{out}/report.json"))["forge_tasks"].clone();
    assert_eq!((tasks("some"), tasks("blind")), (2.into(), 8.into()));

    // Once the label has come into another chunk, neither result tells where it lies.
    let moved = |at @ [x, y, _]: [usize; 3]| if x > 100 && y > 48 && supervoxel(at) != 0 { 26 } else { supervoxel(at) };
    run_flat(&sandbox, "--labels 26", moved);
    let chunk = "0/96-128_32-64_0-32.gz";
    fs::copy(sandbox.path(&format!("flat/{chunk}")), sandbox.path(&format!("volume/{chunk}"))).unwrap();
    sandbox.fails(&format!("run volume -o some --labels 26 {TASKS}"), &["the volume has changed"]);
    sandbox.ok(&format!("run volume -o later --labels 26 {TASKS}"));
    assert_eq!(sandbox.result("later"), sandbox.result("fresh"));
}

#[test]
fn an_update_forges_only_where_objects_join_and_holds_its_budget() {
    let (sandbox, mut table) = (supervoxels(), tubes());
    table.insert(32, 999);
    save(&sandbox, &table);
    sandbox.ok(&format!("run volume -o out --agglomeration table.csv {TASKS}"));
    assert!(sandbox.ok("update out").contains("is current"));
    let before = sandbox.files("out");

    table.extend((25..=32).map(|id| (id, u64::MAX)));
    save(&sandbox, &table);
    sandbox.fails(&format!("run volume -o out --agglomeration table.csv {TASKS}"), &["skelfleet update"]);
    assert!(sandbox.ok("update out --agglomeration table.csv --estimate").contains('$'));
    sandbox.fails("update out --agglomeration table.csv --budget 0", &["estimated at"]);
    sandbox.fails("update out --timestamp 2026-01-01", &["graphene://"]);
    assert_eq!(sandbox.files("out"), before);
    fs::write(sandbox.path("prices.toml"), "[targets.local]\nvcpu_hour = 3600\nspeed_factor = 1e-9").unwrap();
    sandbox.fails("update out --agglomeration table.csv --prices prices.toml --budget 0.0001", &["has spent"]);

    sandbox.ok("retry out --budget 10000 --queue queue");
    sandbox.ok("work --queue queue --exit-when-done");
    let counts = serde_json::json!({"forged_tasks": 1, "renamed_tasks": 3, "changed_labels": 3});
    assert_eq!(sandbox.json("out/report.json")["update"], counts);
    run_flat(&sandbox, "", |at| table.get(&supervoxel(at)).copied().unwrap_or(0));
    assert_eq!(contents(&sandbox, "out"), contents(&sandbox, "fresh"));
    let kept = |files: &BTreeMap<String, _>| files.keys().filter(|name| name.starts_with("fragments/")).count();
    assert_eq!(kept(&sandbox.files("out")), kept(&before) + 1, "only the list of edits is more");

    sandbox.ok("merge out -o again");
    assert_eq!(sandbox.result("again"), sandbox.result("fresh"));
    sandbox.edit_json("out/job.json", |job| job["build"] = 0.into());
    sandbox.fails("update out", &["a build whose skeletons differ", "a full run is needed"]);
    sandbox.ok("clean out --results");
    assert_eq!(sandbox.files("out"), [].into());
}

fn random_edits(seed: u64, flags: &str) {
    let (sandbox, mut table, mut random) = (supervoxels(), tubes(), fastrand::Rng::with_seed(seed));
    let (mut stored, mut took) = (Cutout::from_fn(SHAPE, supervoxel).unwrap(), Duration::from_millis(200));
    save(&sandbox, &table);
    sandbox.ok(&format!("run volume -o out --agglomeration table.csv {TASKS} {flags}"));
    for _ in 0..4 {
        for kills_left in (0..random.u32(1..4)).rev() {
            let ([a, b], new) = ([(); 2].map(|()| table.get(&random.u64(1..=32)).copied()), random.u64(100..108));
            match random.u32(..4) {
                0 => table.values_mut().filter(|it| [a, b].contains(&Some(**it))).for_each(|it| *it = new),
                1 => table.iter_mut().skip(random.usize(..32)).filter(|it| a == Some(*it.1)).for_each(|it| *it.1 = new),
                2 => _ = table.remove(&random.u64(1..=32)),
                _ => {
                    let ([x, y], id) = ([random.usize(..4) * 32, random.usize(..2) * 32], random.u64(..36));
                    let paint = cutout::Bounds::new([x + random.usize(..20), y + random.usize(..20), 6], [12, 12, 6]);
                    stored =
                        Cutout::from_fn(SHAPE, |at| if paint.contains(at) { id } else { stored.label_at(at) }).unwrap();
                    sandbox.write_volume("painted", &stored, [0; 3], RESOLUTION);
                    let chunk = format!("0/{x}-{}_{y}-{}_0-32.gz", x + 32, y + 32);
                    fs::rename(sandbox.path(&format!("painted/{chunk}")), sandbox.path(&format!("volume/{chunk}")))
                        .unwrap();
                }
            }
            save(&sandbox, &table);
            let (update, started) = ("update out --agglomeration table.csv", Instant::now());
            if kills_left == 0 {
                sandbox.ok(update);
                took = started.elapsed().min(Duration::from_secs(1));
            } else {
                let mut running = sandbox.command(update).stdout(Stdio::null()).spawn().unwrap();
                std::thread::sleep(took.mul_f64(random.f64()));
                running.kill().and_then(|()| running.wait()).unwrap();
            }
        }
        let unmapped = |id| if flags.contains("drop") { 0 } else { id };
        let object = |at| table.get(&stored.label_at(at)).copied().unwrap_or(unmapped(stored.label_at(at)));
        run_flat(&sandbox, &flags.replace("--unmapped drop", ""), object);
        assert_eq!(contents(&sandbox, "out"), contents(&sandbox, "fresh"), "seed {seed} with {flags:?}");
    }
}

const FLAGS: [&str; 4] = [
    "--min-shards 4",
    "--unsharded --unmapped drop",
    "--fill-holes 2 --exclude-labels 102",
    "--cross-section 3 --dust-global",
];

#[test]
fn any_edits_and_kills_end_as_a_fresh_run_does() {
    (0..).zip(FLAGS).for_each(|(seed, flags)| random_edits(seed, flags));
}

#[test]
#[ignore = "takes a minute: .ci/run proofreading"]
fn many_more_do_too() {
    (4..28).zip(FLAGS.into_iter().cycle()).for_each(|(seed, flags)| random_edits(seed, flags));
}
