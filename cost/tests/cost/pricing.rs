use skelfleet_cost::{Estimate, Forecast, Layout, PhaseLoad, Place, Prices, Requests, Scenario, Workload};

const CORTEX: [f64; 3] = [32.0, 32.0, 40.0];

fn layout(side: u32, resolution: [f64; 3], shape: u32, chunk: [u32; 3]) -> Layout {
    Layout {
        blocks: fragment::Blocks::single(fragment::Geometry::new([side; 3], resolution, [shape; 3])),
        chunk,
        sharded: false,
    }
}

fn scenario(overrides: &str, target: &str, input: Place) -> Scenario {
    let prices = Prices::with_overrides(overrides).unwrap();
    Scenario { prices, target: target.into(), vcpus: None, threads: 1, input, output: Place::Disk }
}

fn job(tasks: u64, seconds_each: f64, input: Requests) -> Workload {
    let phase = PhaseLoad { tasks, cpu_seconds: tasks as f64 * seconds_each, input, ..PhaseLoad::default() };
    Workload { phases: vec![phase], ..Workload::default() }
}

fn usual(workload: Workload, layout: Layout, input: Place) -> Estimate {
    Forecast { workload, layout }.price(&scenario("", Prices::USUAL_TARGET, input)).unwrap()
}

#[test]
fn the_price_that_kimimaros_authors_worked_out_is_reproduced() {
    let scenario = scenario("[targets.theirs]\nvcpu_hour = 0.0135", "theirs", Place::Cloud("google"));
    let bill = |workload| Estimate::new(&workload, &scenario).unwrap().usd;
    let forge = bill(job(116_416, 30.0 * 60.0, Requests::default()));
    let merge = bill(job(524_288, 30.0, Requests { bytes_read: 883e9, ..Requests::default() }));
    let whole_merge = merge.total() / 0.65;
    let ours = [forge.total(), merge.egress, merge.compute, whole_merge, forge.total() + whole_merge];
    for (ours, theirs) in ours.into_iter().zip([786.0, 105.0, 59.0, 252.0, 1038.0]) {
        assert!((ours - theirs).abs() < 2.0, "{ours} is not {theirs}");
    }
}

#[test]
fn a_small_job_is_told_that_more_machines_will_not_help() {
    let [small, large] = [2, 100_000].map(|tasks| {
        usual(job(tasks, 1.0, Requests::default()), layout(25_000, CORTEX, 512, [128, 128, 64]), Place::Disk)
    });
    assert_eq!(small.vcpus, 4);
    assert!(small.advice.concat().contains("will not help"));
    assert!(large.vcpus >= 50 && !large.advice.concat().contains("will not help"), "{large:?}");
}

#[test]
fn advice_names_what_dominates() {
    let advice = |layout: Layout, place| {
        let input = Requests { gets: layout.chunks_read(), bytes_read: 1e12, ..Requests::default() };
        usual(job(117_649, 3.0, input), layout, place).advice.concat()
    };
    let alone = layout(25_000, CORTEX, 512, [256, 256, 128]);
    assert!(advice(alone, Place::Cloud("aws")).contains("all the GETs a second"));
    let good = Layout { blocks: fragment::Blocks::choose(alone.blocks.geometry, alone.chunk), ..alone };
    assert_eq!(advice(good, Place::Cloud("aws")), "");
    assert!(advice(good, Place::Cloud("google")).starts_with("Egress"));
    assert!(advice(Layout { chunk: [64; 3], ..good }, Place::Disk).contains("GETs are"));
    assert!(advice(layout(25_000, CORTEX, 400, good.chunk), Place::Disk).contains("--shape 512,512,384"));
    assert!(advice(layout(25_000, [4.0, 4.0, 40.0], 512, good.chunk), Place::Disk).contains("--mip"));
}

#[test]
fn the_overlap_touches_another_layer_of_chunks() {
    let layout = layout(1024, CORTEX, 512, [256, 256, 64]);
    assert_eq!(layout.chunks_read(), f64::from((3 + 2) * (3 + 2) * (9 + 8)));
}

#[test]
fn overrides_change_only_their_keys_and_mistakes_are_named() {
    let prices = Prices::with_overrides("[stores.aws]\negress_gb = 1").unwrap();
    assert_eq!((prices.stores["aws"].egress_gb, prices.stores["aws"].put_thousand), (1.0, 0.005));
    for (text, cause) in [
        ("[stores.aws]\negres_gb = 1", "egres_gb"),
        ("queue_million = nan", "queue_million"),
        ("[targets.lambda]\ngb_hour = -1", "targets.lambda.gb_hour"),
        ("[targets.mine]\nlaunches_a_second = 0", "launches_a_second"),
        ("[targets.mine]\ncloud = 'sky'", "targets.mine.cloud"),
        ("date =", "line 1"),
    ] {
        let error = Prices::with_overrides(text).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
