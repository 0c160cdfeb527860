use std::collections::HashSet;

use cutout::Cutout;
use skelfleet_morphology::{Filling, fill_holes, fix_avocados};

const WIDE: u64 = u64::MAX - 5;

/// Balls around one centre, the innermost first.
fn balls(centre: [f64; 3], layers: &[(f64, u64)]) -> impl Fn([usize; 3]) -> u64 {
    move |voxel| {
        let distance = (0..3).map(|axis| (voxel[axis] as f64 - centre[axis]).powi(2)).sum::<f64>().sqrt();
        layers.iter().find(|layer| distance < layer.0).map_or(0, |layer| layer.1)
    }
}

fn cube(label_at: impl Fn([usize; 3]) -> u64) -> Cutout {
    Cutout::from_fn([64; 3], label_at).unwrap()
}

fn filled(mut cutout: Cutout, filling: Filling) -> Cutout {
    fill_holes(&mut cutout, filling);
    cutout
}

fn voxels(side: usize) -> impl Iterator<Item = [usize; 3]> {
    (0..side.pow(3)).map(move |index| [index % side, index / side % side, index / side / side])
}

#[test]
fn each_level_fills_what_it_says() {
    let (hollow, solid) = ([(4.0, 3), (8.0, 0), (12.0, 2), (20.0, WIDE)], [(20.0, WIDE)]);
    assert!(filled(cube(balls([32.0; 3], &hollow)), Filling::Enclosed) == cube(balls([32.0; 3], &solid)));

    for centre in [[2.0, 32.0, 32.0], [32.0, 62.0, 32.0], [32.0, 32.0, 0.0]] {
        let cut = cube(balls(centre, &hollow));
        assert!(filled(cut.clone(), Filling::Enclosed) == cut);
        assert!(filled(cut, Filling::Cut) == cube(balls(centre, &solid)));
    }

    let shell = balls([32.0; 3], &[(12.0, 0), (20.0, WIDE)]);
    let leaking = cube(|voxel| if voxel[0] > 32 && voxel[1..] == [32, 32] { 0 } else { shell(voxel) });
    assert!(filled(leaking.clone(), Filling::Cut) == leaking);
    let (closed, solid) = (filled(leaking, Filling::Leaking), balls([32.0; 3], &solid));
    assert!(voxels(64).filter(|&voxel| closed.label_at(voxel) != solid(voxel)).count() <= 1);
}

#[test]
fn holes_are_those_that_a_flood_from_outside_misses() {
    let mut random = fastrand::Rng::with_seed(8);
    let mut changed = 0;
    for _ in 0..200 {
        let share = random.f32() * 0.5 + 0.4;
        let noise = Cutout::from_fn([8; 3], |_| if random.f32() < share { WIDE } else { random.u64(0..20) }).unwrap();
        let mut stack: Vec<_> = voxels(8).filter(|voxel| voxel.iter().any(|at| at % 7 == 0)).collect();
        let mut open = HashSet::new();
        while let Some(voxel) = stack.pop() {
            if voxel.iter().all(|&at| at < 8) && noise.label_at(voxel) != WIDE && open.insert(voxel) {
                for (axis, step) in (0..3).flat_map(|axis| [(axis, -1), (axis, 1)]) {
                    let mut next = voxel;
                    next[axis] = next[axis].wrapping_add_signed(step);
                    stack.push(next);
                }
            }
        }
        let expected =
            Cutout::from_fn([8; 3], |at| if open.contains(&at) { noise.label_at(at) } else { WIDE }).unwrap();
        changed += usize::from(expected != noise);
        assert!(filled(noise, Filling::Enclosed) == expected);
    }
    assert!(changed > 100);
}

#[test]
fn tasks_agree_on_the_face_that_they_share() {
    let mut random = fastrand::Rng::with_seed(9);
    for round in 0..90 {
        let (axis, side) = (round % 3, random.usize(1..9));
        let noise = Cutout::from_fn([20; 3], |_| [0, 2, 1, 1, 1, 1][random.usize(..6)]).unwrap();
        let moved = |mut voxel: [usize; 3], by: usize| {
            voxel[axis] += by;
            voxel
        };
        let shape = moved([side; 3], 2);
        for filling in Filling::LEVELS {
            let [low, high] = [0, side + 1]
                .map(|by| filled(Cutout::from_fn(shape, |voxel| noise.label_at(moved(voxel, by))).unwrap(), filling));
            let mut face = voxels(side).filter(|voxel| voxel[axis] == 0);
            assert!(face.all(|voxel| low.label_at(moved(voxel, side + 1)) == high.label_at(voxel)));
        }
    }
}

fn fixed(mut cutout: Cutout, soma_detect: f32) -> Cutout {
    fix_avocados(&mut cutout, [1.0; 3], soma_detect);
    cutout
}

#[test]
fn a_nucleus_joins_its_cell_however_faces_cut_them() {
    for centre in [[32.0; 3], [5.0, 32.0, 32.0], [5.0, 60.0, 32.0], [5.0; 3], [32.0, 32.0, -13.0]] {
        let avocado = cube(balls(centre, &[(15.0, WIDE), (30.0, 1)]));
        assert!(fixed(avocado, 10.0) == cube(balls(centre, &[(30.0, 1)])), "{centre:?}");
    }
    let nested = cube(balls([32.0; 3], &[(2.0, 0), (8.0, 3), (18.0, 2), (30.0, 1)]));
    assert!(fixed(nested, 10.0) == cube(balls([32.0; 3], &[(30.0, 1)])));
    let only_the_two = cube(balls([0.0; 3], &[(70.0, 2), (200.0, 1)]));
    assert!(fixed(only_the_two, 10.0) == cube(|_| 1));
}

#[test]
fn what_is_no_avocado_stays() {
    let small_core = cube(balls([32.0; 3], &[(15.0, 2), (30.0, 1)]));
    let ball = balls([32.0; 3], &[(25.0, 1)]);
    let half_wrapped = cube(|voxel| if ball(voxel) == 1 { 1 } else { 2 + voxel[0] as u64 / 32 });
    let side_by_side = cube(|[x, y, _]| 1 + u64::from(x + y / 2 > 48));
    for (cutout, soma_detect) in [(small_core, 40.0), (half_wrapped, 10.0), (side_by_side, 10.0), (cube(&ball), 10.0)] {
        assert!(fixed(cutout.clone(), soma_detect) == cutout);
    }
}

#[test]
fn autapses_are_parted_as_voxel_by_voxel() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..100 {
        let (shape, seams) = ([(); 3].map(|()| random.usize(1..7)), [(); 3].map(|()| [random.bool(), random.bool()]));
        let mut label = 0;
        let next = |_| {
            label = if random.u32(..4) == 0 { random.u64(..9) } else { label };
            label
        };
        let cutout = Cutout::from_fn(shape, next).unwrap();
        let group = |label: u64| label as u32 / 3;
        let parted = |at: [usize; 3]| {
            let is_seam = |a: usize| seams[a][0] && at[a] == 0 || seams[a][1] && at[a] + 1 == shape[a];
            let is_beside = |other: &[usize; 3]| (0..3).all(|a| at[a].abs_diff(other[a]) <= usize::from(!is_seam(a)));
            let (own, others) = (cutout.label_at(at), cutout.bounds().points().filter(is_beside));
            let touches = others.map(|it| cutout.label_at(it)).any(|other| other != own && group(other) == group(own));
            if touches && group(own) != 0 { 0 } else { own }
        };
        assert_eq!(skelfleet_morphology::part_autapses(&cutout, group, seams), Cutout::from_fn(shape, parted).unwrap());
    }
}
