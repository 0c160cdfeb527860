//! What a request can ask for beyond the defaults.

use super::*;
use crate::{Error, part_contacts};

fn fork() -> Cutout {
    let fork = [30, 30, 6];
    tubes([70, 60, 13], &[[5, 30, 6], [64, 5, 6], [64, 54, 6]].map(|tip| ([fork, tip], 3.0)))
}

#[test]
fn max_paths_limits_the_tips() {
    for (max_paths, expected) in [(Some(1), 2), (Some(2), 3), (None, 3)] {
        let pieces = skeletonize(&Request::new(&fork(), [16.0; 3], &Params { max_paths, ..no_dust() }));
        assert_eq!(tips(&pieces[0].skeleton).len(), expected);
    }
}

#[test]
fn extra_targets_are_reached_and_stray_ones_left_out() {
    let (cutout, params) = (fork(), Params { max_paths: Some(1), ..no_dust() });
    let (targets_before, targets_after) = (&[[15, 33, 6], [0, 0, 0]], &[[20, 30, 8], [99, 0, 0]]);
    let pieces = skeletonize(&Request { targets_before, targets_after, ..Request::new(&cutout, [16.0; 3], &params) });
    let tips = tips(&pieces[0].skeleton);
    assert!(tips.contains(&targets_before[0]) && tips.contains(&targets_after[0]), "{tips:?}");
}

#[test]
fn clearing_other_labels_changes_no_skeleton() {
    for seed in 0..30 {
        let (cutout, params) = (random_cutout(seed), no_dust());
        let request = Request::new(&cutout, CORTEX, &params);
        let (only, mut expected, mut chosen) = ([1, 1 << 40], skeletonize(&request), cutout.clone());
        expected.retain(|piece| only.contains(&piece.label.0));
        chosen.keep_only(&only);
        assert!(skeletonize(&Request { cutout: &chosen, ..request }) == expected, "seed {seed}");
    }
}

#[test]
fn two_points_are_joined_along_the_centre() {
    let (cutout, params) = (fork(), no_dust());
    let connect = |end| Skeletonizer::default().connect(&Request::new(&cutout, [16.0; 3], &params), [5, 32, 6], end);
    let path = voxels_of(&connect([64, 54, 8]).unwrap());
    assert!(path[0] == [5, 32, 6] && path.last() == Some(&[64, 54, 8]) && path.contains(&[20, 30, 6]));
    assert!([[0, 0, 0], [70, 0, 0]].iter().all(|&end| matches!(connect(end), Err(Error::NotConnected { .. }))));
}

#[test]
fn a_connectivity_graph_opens_a_hairpin() {
    let in_bar = |[x, y, z]: At| (2..60).contains(&x) && (2..16).contains(&y) && (2..9).contains(&z);
    let cutout = Cutout::from_fn([62, 18, 11], |at| in_bar(at).into()).unwrap();
    // Faces only, with no step between y = 8 and y = 9 short of the turn.
    let steps = |[x, y, _]: At| if x < 52 && y == 8 { 0b11_1011 } else { 0b11_1111 };
    let parted = part_contacts(&cutout, steps).unwrap();
    assert!(
        naive::voxels(cutout.shape())
            .all(|at @ [x, y, _]| (parted.label_at(at) == 1) == (in_bar(at) && !(x < 52 && y / 2 == 4)))
    );
    let pieces = skeletonize(&Request::new(&parted, [16.0; 3], &no_dust()));
    assert!(tips(&pieces[0].skeleton).iter().all(|tip| tip[0] < 4) && pieces[0].skeleton.vertices.len() > 100);
}

#[test]
fn a_cancelled_request_stops() {
    let (cutout, params) = (fork(), no_dust());
    let request = Request { is_cancelled: &|| true, ..Request::new(&cutout, CORTEX, &params) };
    assert!(matches!(Skeletonizer::default().skeletonize(&request), Err(Error::Cancelled)));
}
