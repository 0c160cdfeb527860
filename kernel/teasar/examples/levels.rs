//! Times the skeletonizer on each instruction set that this processor has. `benchmarks/skeletonize.py levels` runs it.
//!
//! `levels FILE X Y Z NM_X NM_Y NM_Z SCALE CONST`, where FILE holds uint32 labels in Fortran order.

use std::error::Error;

use cpu_time::ProcessTime;
use cutout::{Dense, Element};
use fearless_simd::Level;
use skelfleet_teasar::{Params, Request, Skeletonizer};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let (file, numbers) = arguments.split_first().ok_or("name a file")?;
    let numbers = numbers.iter().map(|number| number.parse()).collect::<Result<Vec<f64>, _>>()?;
    let &[x, y, z, nm_x, nm_y, nm_z, scale, constant] = &numbers[..] else { return Err("give 8 numbers".into()) };
    let shape = [x, y, z].map(|side| side as usize);
    let cutout = Dense::packed(&std::fs::read(file)?, shape, [0, 1, 2], Element::unsigned(4)).to_cutout()?;
    let params = Params { scale: scale as f32, constant: constant as f32, ..Params::default() };
    let request = Request::new(&cutout, [nm_x, nm_y, nm_z], &params);
    rayon::ThreadPoolBuilder::new().num_threads(1).build_global()?;

    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let levels = [("AVX-512", best.as_avx512().map(Level::Avx512)), ("AVX2", best.as_avx2().map(Level::Avx2))];
    #[cfg(not(target_arch = "x86_64"))]
    let levels = [("NEON", Some(best))];
    for (name, level) in levels.into_iter().filter_map(|(name, level)| Some((name, level?))) {
        let (mut skeletonizer, mut least) = (Skeletonizer::at_level(level), f64::MAX);
        for _ in 0..3 {
            let started = ProcessTime::now();
            skeletonizer.skeletonize(&request)?;
            least = least.min(started.elapsed().as_secs_f64());
        }
        println!("{name} {least:.3}");
    }
    Ok(())
}
