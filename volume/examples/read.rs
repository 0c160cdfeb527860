//! Reads a box on one thread, and prints how long that took and a checksum of its labels.
//!
//! Usage: `read VOLUME MIP [X,Y,Z X,Y,Z]`, with the box's first voxel and its shape.

use std::error::Error;
use std::time::Instant;

use cpu_time::ProcessTime;
use skelfleet_volume::{GlobalBox, Source, Volume};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [url, mip, corners @ ..] = &args[..] else { return Err("usage: read VOLUME MIP [X,Y,Z X,Y,Z]".into()) };
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global()?;
    let (start, cpu) = (Instant::now(), ProcessTime::now());
    let volume = Volume::open(&Source { mip: mip.parse()?, resolution: Some([1.0; 3]), ..Source::parse(url)? }).await?;
    let region = match corners {
        [min, shape] => {
            GlobalBox::new(serde_json::from_str(&format!("[{min}]"))?, serde_json::from_str(&format!("[{shape}]"))?)
        }
        _ => volume.info().bounds,
    };

    let fetched = volume.fetch(region).await?;
    let (gets, fetch_seconds) = (fetched.counts.gets, start.elapsed().as_secs_f64());
    let cutout = fetched.decode()?;
    // Removing a temporary copy takes time too.
    drop(volume);
    let (seconds, cpu_seconds) = (start.elapsed().as_secs_f64(), cpu.elapsed().as_secs_f64());

    // The sum of label × (1 + the voxel's number), x fastest, modulo 2⁶⁴.
    let ([width, height, depth], mut checksum) = (region.shape(), 0u64);
    for (row, cutout) in (0..height * depth).zip(cutout.iter().cycle()) {
        let mut before = (row * width) as u64;
        for run in cutout.row(row % height, row / height) {
            let last = (row * width) as u64 + u64::from(run.end);
            let weight = (last * (last + 1) - before * (before + 1)) / 2;
            checksum = checksum.wrapping_add(cutout.label(run.id).wrapping_mul(weight));
            before = last;
        }
    }
    println!(
        "{}",
        serde_json::json!({
            "seconds": seconds, "cpu_seconds": cpu_seconds, "fetch_seconds": fetch_seconds,
            "gets": gets, "checksum": checksum,
        })
    );
    Ok(())
}
