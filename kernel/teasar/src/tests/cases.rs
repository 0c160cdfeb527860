//! Shapes that are known to trip skeletonizers.

use super::*;

fn has_tip_near(piece: &Piece, at: At) -> bool {
    tips(&piece.skeleton).into_iter().any(|tip| distance(tip, at, [1.0; 3]) < 3.0)
}

#[test]
fn a_thin_branch_beside_a_thick_trunk_is_traced_to_its_tip() {
    // The trunk's balls reach far past the branch, but may not jump the two voxels between them.
    let trunk = ([[0, 20, 15], [159, 20, 15]], 12.0);
    let cutout =
        tubes([160, 48, 30], &[trunk, ([[10, 20, 15], [10, 36, 15]], 1.0), ([[10, 36, 15], [140, 36, 15]], 1.0)]);
    let pieces = skeletonize(&Request::new(&cutout, CORTEX, &Params::default()));
    assert!(pieces.len() == 1 && has_tip_near(&pieces[0], [140, 36, 15]), "{:?}", tips(&pieces[0].skeleton));
}

fn soma_params() -> Params {
    Params { soma_detect: 10.0, soma_accept: 10.0, soma_const: 2.0, ..Params::default() }
}

fn assembled(request: &Request) -> Piece {
    let [(_, finished)] = &crate::assemble(request, skeletonize(request), None, 0.0).unwrap()[..] else { panic!() };
    assert_eq!(finished.somata, 1);
    Piece { skeleton: finished.skeleton.clone(), ..Piece::default() }
}

const CENTRE: At = [50, 50, 20];
const TIPS: [At; 4] = [[3, 50, 20], [97, 50, 20], [50, 3, 20], [50, 97, 20]];

fn is_in_cell(at: At, radius: f64) -> bool {
    distance(at, CENTRE, [1.0; 3]) <= radius || TIPS.iter().any(|&tip| in_tube(at, [CENTRE, tip], 2.0))
}

#[test]
fn a_soma_with_four_tubes_is_one_tree_around_its_centre() {
    let cutout = Cutout::from_fn([101, 101, 41], |at| is_in_cell(at, 15.0).into()).unwrap();
    let piece = &assembled(&Request::new(&cutout, [1.0; 3], &soma_params()));
    assert!(voxels_of(&piece.skeleton)[0] == CENTRE);
    assert_eq!(piece.skeleton.edges.iter().filter(|edge| edge[0] == 0).count(), 4);
    assert!(tips(&piece.skeleton).len() == 4 && TIPS.iter().all(|&tip| has_tip_near(piece, tip)));
}

#[test]
fn voids_do_not_hide_a_somas_depth() {
    let is_void = |at| distance(at, [54, 50, 20], [1.0; 3]) < 2.0;
    let cutout =
        Cutout::from_fn([101, 101, 41], |at| if is_void(at) { 2 } else { is_in_cell(at, 19.0).into() }).unwrap();
    let params = Params { soma_accept: 16.0, ..soma_params() };
    let piece = &assembled(&Request::new(&cutout, [1.0; 3], &params));
    assert!(voxels_of(&piece.skeleton)[0] == CENTRE && piece.skeleton.radii[0] > 19.0);
}

#[test]
fn a_label_that_fills_the_cutout_is_measured_to_its_faces() {
    let cutout = Cutout::filled([21, 33, 45], 5).unwrap();
    let [piece] = &skeletonize(&Request::new(&cutout, [1.0; 3], &no_dust()))[..] else { panic!("not one tree") };
    assert_eq!(piece.skeleton.radii.iter().copied().fold(0.0, f32::max), 11.0);
    assert!(
        [[0, 16, 22], [20, 16, 22], [10, 0, 22], [10, 32, 22], [10, 16, 0], [10, 16, 44]]
            .iter()
            .all(|&at| has_tip_near(piece, at))
    );
}

#[test]
fn empty_cutouts_have_no_skeleton() {
    for cutout in [Cutout::filled([9, 9, 9], 0), Cutout::filled([0, 9, 9], 1), Cutout::filled([9, 9, 0], 1)] {
        assert_eq!(skeletonize(&Request::new(&cutout.unwrap(), CORTEX, &no_dust())), []);
    }
}

#[test]
fn dust_on_a_seam_is_traced_and_the_shared_plane_is_counted_once() {
    let cutout = Cutout::from_fn([20, 9, 9], |[x, y, z]| u64::from(x >= 12 && y / 3 == 1 && z / 3 == 1)).unwrap();
    let params = Params { max_paths: Some(1), ..Params::default() };
    let alone = Request::new(&cutout, CORTEX, &params);
    assert_eq!(skeletonize(&Request { seams: [[true, false]; 3], ..alone }), []);
    let pieces = skeletonize(&Request { seams: [[false, true]; 3], ..alone });
    assert_eq!((pieces[0].voxels, voxels_of(&pieces[0].skeleton)[0]), (7 * 9, [19, 4, 4]));
}

#[test]
fn noise_loses_its_dust_and_keeps_its_objects() {
    let mut random = fastrand::Rng::with_seed(1);
    let is_rod = |[_, y, z]: At| y == 7 && z == 9;
    let cutout = Cutout::from_fn([40, 20, 20], |at| if is_rod(at) { 1 } else { random.u64(2..) }).unwrap();
    let pieces = skeletonize(&Request::new(&cutout, CORTEX, &Params { dust_threshold: 39, ..no_dust() }));
    assert_eq!(
        pieces.iter().map(|piece| (piece.label.0, piece.skeleton.vertices.len())).collect::<Vec<_>>(),
        [(1, 40)]
    );
}

#[test]
fn extreme_settings_give_a_tree_or_an_error() {
    let cutout = tubes([20, 8, 8], &[([[0, 3, 3], [15, 5, 5]], 1.5)]);
    for value in [0.0, 1e-30, 1e-3, 1e6, 1e20, f32::MAX, f32::INFINITY, f32::NAN, -1.0] {
        let changes: [fn(&mut Params, f32); 6] = [
            |params, value| params.scale = value,
            |params, value| params.constant = value,
            |params, value| params.pdrf_scale = value,
            |params, value| params.pdrf_exponent = value,
            |params, value| (params.soma_detect, params.soma_accept) = (value, value),
            |params, value| (params.soma_detect, params.soma_accept, params.soma_scale) = (1.0, 1.0, value),
        ];
        for change in changes {
            let mut params = no_dust();
            change(&mut params, value);
            for resolution in [CORTEX, [1e-10; 3], [1e10; 3], [0.011, 1.0, 99.0], [value.into(), 1.0, 1.0]] {
                let request = Request::new(&cutout, resolution, &params);
                let pieces = Skeletonizer::default().skeletonize(&request);
                match pieces.and_then(|pieces| crate::assemble(&request, pieces, None, 1.2)) {
                    Ok(found) => assert!(found.len() == 1 && found[0].1.skeleton.radii.iter().all(|it| it.is_finite())),
                    Err(error) => assert!(matches!(error, crate::Error::Parameter { .. }), "{error}"),
                }
            }
        }
    }
}
