//! Every form reads as what was written.

use std::path::{Path, PathBuf};

use skelfleet_volume::{GlobalBox, Volume};
use store::Location;

use crate::common::{RESOLUTION, read, source_of, truth};
use crate::fixtures::{Case, cases, forms};

/// Reads the whole of a case, and boxes that are thick or thin along each axis.
async fn check(folder: &Path, case: &Case, random: &mut fastrand::Rng) -> Result<(), Box<dyn std::error::Error>> {
    let volume = Volume::open(&source_of(&Location::from_path(folder)?, case)).await?;
    let (info, whole) = (volume.info(), GlobalBox::new([0; 3], case.shape));
    if (info.bounds, info.resolution, info.origin_nm, info.mip) != (whole, RESOLUTION, [0.0; 3], case.mip) {
        return Err(format!("{info:?}").into());
    }
    let random_box = |_| {
        let min = whole.exclusive_max.map(|side| if random.bool() { random.i64(0..side) } else { 0 });
        let max = [0, 1, 2].map(|axis| {
            if random.u8(..4) > 0 { random.i64(min[axis]..whole.exclusive_max[axis]) + 1 } else { min[axis] + 1 }
        });
        GlobalBox { inclusive_min: min, exclusive_max: max }
    };
    for region in [whole].into_iter().chain((0..8).map(random_box)) {
        if read(&volume, region).await? != truth(folder, case, region) {
            return Err(format!("{region} has wrong labels").into());
        }
    }
    Ok(())
}

async fn check_all(folder: &Path) {
    let (mut random, mut failures) = (fastrand::Rng::with_seed(1), Vec::new());
    for case in cases(folder) {
        if let Err(error) = check(folder, &case, &mut random).await {
            failures.push(format!("{} {:?}: {error}", case.path, case.shape));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[tokio::test]
async fn every_form_reads_exactly() {
    check_all(forms().path()).await;
}

#[tokio::test]
#[ignore = "needs the volumes that .ci/inputs has Python write"]
async fn random_volumes_read_exactly() {
    check_all(&PathBuf::from(std::env::var("RANDOM_VOLUMES").expect("RANDOM_VOLUMES names a folder"))).await;
}
