use std::sync::atomic::AtomicUsize;

use cutout::Cutout;
use skeleton::{Label, Piece};

use super::{distance, voxels_of};
use crate::{Params, Request};

/// The pieces, and how many objects were noise.
fn skeletonize(cutout: &Cutout, params: &Params) -> (Vec<Piece>, usize) {
    let noisy = AtomicUsize::new(0);
    let pieces =
        super::skeletonize(&Request { noisy_objects: Some(&noisy), ..Request::new(cutout, [16.0; 3], params) });
    (pieces, noisy.into_inner())
}

#[test]
fn large_noisy_objects_are_left_out_and_a_cell_among_them_is_kept() {
    let mut random = fastrand::Rng::with_seed(1);
    let cutout = Cutout::from_fn([80; 3], |[_, y, _]| if y < 12 { 9 } else { random.u64(1..5) }).unwrap();
    let (pieces, noisy) = skeletonize(&cutout, &Params::default());
    assert_eq!((pieces.iter().map(|piece| piece.label).collect::<Vec<_>>(), noisy), (vec![Label(9)], 4));
}

#[test]
fn one_thin_giant_among_specks_is_traced() {
    let mut random = fastrand::Rng::with_seed(1);
    // Sheets one voxel thick, on a floor that joins them.
    let label = |[x, y, _]: [usize; 3]| if x % 12 == 0 || y == 0 { 1 } else { random.u64(2..100) };
    let (pieces, noisy) = skeletonize(&Cutout::from_fn([96; 3], label).unwrap(), &Params::default());
    assert_eq!((pieces.len(), noisy), (1, 0));
    assert!(pieces[0].voxels > 1 << 16);
}

#[test]
fn a_porous_object_is_reached_everywhere_by_a_bounded_number_of_paths() {
    let mut random = fastrand::Rng::with_seed(1);
    let cutout = Cutout::from_fn([128; 3], |_| random.u64(0..2)).unwrap();
    // Each ball holds one voxel's neighbours, so the whole object would need some 100,000 paths.
    let (pieces, noisy) = skeletonize(&cutout, &Params { scale: 1.5, ..Params::default() });
    assert_eq!((pieces.len(), noisy), (1, 1));
    let tips = super::tips(&pieces[0].skeleton).len();
    assert!((10_000..36_000).contains(&tips), "{tips}");
    let vertices = voxels_of(&pieces[0].skeleton);
    for at in (0..50).map(|_| [(); 3].map(|()| random.usize(..128))) {
        assert!(vertices.iter().any(|&vertex| distance(vertex, at, [1.0; 3]) < 16.0), "{at:?}");
    }
}

#[test]
fn many_branches_with_room_between_them_are_not_noise() {
    assert_eq!(crate::noise::least_ball(100_000, 5_000_000, [16.0; 3]), None);
    let lattice = Cutout::from_fn([96; 3], |at| (at.iter().filter(|&at| at % 12 < 3).count() > 1).into()).unwrap();
    assert_eq!(skeletonize(&lattice, &Params::default()).1, 0);
}
