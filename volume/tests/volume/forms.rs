//! Every form reads as what was written.

use std::path::{Path, PathBuf};

use cutout::Cutout;
use skelfleet_volume::{Format, GlobalBox, Source, Volume};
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
async fn every_array_reads_in_any_order_of_axes() {
    let (folder, mut random) = (forms(), fastrand::Rng::with_seed(7));
    for case in cases(folder.path()) {
        let plain = source_of(&Location::from_path(&folder).unwrap(), &case);
        let info = Volume::open(&plain).await.unwrap().info().clone();
        let stored: Vec<usize> = info.axes.split(',').filter_map(|axis| "xyz".find(axis)).collect();
        if info.format == Format::Precomputed || stored.len() < 3 {
            continue;
        }
        let whole = truth(folder.path(), &case, info.bounds);
        for order in ["xyz", "xzy", "yxz", "yzx", "zxy", "zyx"] {
            let volume = Volume::open(&Source { axes: Some(order.into()), ..plain.clone() }).await.unwrap();
            // The axis of the truth that each of x, y and z now is.
            let was = ['x', 'y', 'z'].map(|axis| stored[order.find(axis).unwrap()]);
            assert_eq!(volume.info().bounds.shape(), was.map(|axis| case.shape[axis]), "{} {order}", case.path);
            let first = [0; 3].map(|_| random.i64(0..10));
            let region = GlobalBox { inclusive_min: first, ..volume.info().bounds };
            let label = |at: [usize; 3]| {
                let mut before = [0; 3];
                (0..3).for_each(|axis| before[was[axis]] = at[axis] + first[axis] as usize);
                whole.label_at(before)
            };
            assert!(
                read(&volume, region).await.unwrap() == Cutout::from_fn(region.shape(), label).unwrap(),
                "{} {order}",
                case.path
            );
        }
    }
}

#[tokio::test]
#[ignore = "needs the volumes that .ci/inputs has Python write"]
async fn random_volumes_read_exactly() {
    check_all(&PathBuf::from(std::env::var("RANDOM_VOLUMES").expect("RANDOM_VOLUMES names a folder"))).await;
}
