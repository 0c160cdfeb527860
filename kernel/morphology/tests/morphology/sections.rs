use std::{array::from_fn, f64::consts::PI};

use cutout::{Bounds, Cutout};
use skeleton::{Label, Skeleton};
use skelfleet_morphology::cross_sections;
use skelfleet_morphology::sections::{Mosaic, Sections};
use teasar::{Params, Request, Skeletonizer};

/// Two steps of `step` through `middle`.
fn line(middle: [i32; 3], step: [i32; 3]) -> Skeleton {
    let vertices = [-1, 0, 1].map(|steps| from_fn(|axis| middle[axis] + steps * step[axis]));
    Skeleton { vertices: vertices.into(), radii: vec![1.0; 3], edges: vec![[0, 1], [1, 2]] }
}

#[test]
fn planes_through_a_box_are_exact() {
    let labels = Cutout::from_fn([30, 11, 11], |[x, ..]| u64::from(x != 11)).unwrap();
    let (squares, size) = (121.0_f32, [2.0; 3]);
    for (step, area, contacts) in [
        ([1, 0, 0], squares, 0b111100),
        ([0, 0, 1], squares, 0b001101),
        ([0, 1, -1], squares * 2_f32.sqrt(), 0b111101),
        ([1, 1, 1], squares * 0.75 * 3_f32.sqrt(), 0b111101),
    ] {
        let section = cross_sections(&labels, size, &[(Label(1), &line([5; 3], step))], 1)[0][1];
        assert!((section.area / (4.0 * area) - 1.0).abs() < 1e-4, "{step:?}: {section:?}");
        assert_eq!(section.contacts, contacts, "{step:?}");
    }
    let outside = cross_sections(&labels, size, &[(Label(1), &line([11, 5, 5], [100, 0, 0]))], 1);
    assert!(outside[0].iter().all(|section| section.area == 0.0));
}

#[test]
fn a_cylinder_is_within_5_percent_at_any_tilt() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut axes = vec![[1.0, 0.0, 0.0], [0.0, 0.0, 1.0], [1.0, 1.0, 0.0], [1.0, 1.0, 1.0]];
    axes.extend((0..16).map(|_| from_fn(|_| random.f64() - 0.5)));
    for (axis, size) in axes.into_iter().zip([[16.0; 3], [16.0, 16.0, 40.0]].into_iter().cycle()) {
        let (radius, length) = (200.0, axis.iter().map(|part| part * part).sum::<f64>().sqrt());
        let shape = size.map(|size| (1760.0 / size) as usize);
        let along_and_off = |voxel: [f64; 3]| {
            let at: [f64; 3] = from_fn(|a| (voxel[a] - (shape[a] / 2) as f64) * size[a]);
            let along: f64 = (0..3).map(|a| at[a] * axis[a] / length).sum();
            (along, at.iter().map(|part| part * part).sum::<f64>() - along * along)
        };
        let labels = Cutout::from_fn(shape, |at| u64::from(along_and_off(at.map(|at| at as f64)).1 < radius * radius));
        let (labels, params) = (labels.unwrap(), Params::default());
        let pieces = Skeletonizer::default().skeletonize(&Request::new(&labels, size, &params)).unwrap();
        let skeleton = &pieces[0].skeleton;
        let sections = cross_sections(&labels, size, &[(Label(1), skeleton)], 5).remove(0);
        let inner =
            skeleton.vertices.iter().zip(sections).filter(|it| along_and_off(it.0.map(f64::from)).0.abs() < 400.0);
        let ratios: Vec<_> = inner.map(|(_, section)| f64::from(section.area) / (PI * radius * radius)).collect();
        assert!(ratios.len() > 10 && ratios.iter().all(|ratio| (ratio - 1.0).abs() < 0.05), "{axis:?}: {ratios:?}");
    }
}

#[test]
fn tiles_give_what_the_whole_volume_gives() {
    let mut random = fastrand::Rng::with_seed(4);
    let whole = Cutout::from_fn([30; 3], |_| [0, 1, 1, u64::MAX][random.usize(..4)]).unwrap();
    let crop = |[min, max]: [[i32; 3]; 2]| {
        let label_at = |voxel: [usize; 3]| whole.label_at(from_fn(|a| (voxel[a] as i32 + min[a] + 10) as usize));
        Cutout::from_fn(from_fn(|axis| (max[axis] - min[axis]) as usize), label_at).unwrap()
    };
    let home = crop([[0; 3], [9; 3]]);
    for _ in 0..100 {
        let (middle, step): ([i32; 3], _) = (from_fn(|_| random.i32(0..9)), from_fn(|_| random.i32(-3..4)));
        let label = Label(home.label_at(middle.map(|at| at as usize)));
        let (mut survey, mut tiles) = (Sections::new([1.0; 3], &[(label, &line(middle, step))], 1, &[]), Vec::new());
        loop {
            let mosaic = Mosaic::new(&home, Bounds::new([-10; 3], [30; 3]), [-2; 3], [7; 3], &tiles);
            let lacking = survey.measure(&mosaic, &|| false);
            if lacking.is_empty() {
                break;
            }
            tiles
                .extend(lacking.into_iter().map(|extent| (extent, crop([extent.inclusive_min, extent.exclusive_max]))));
        }
        let expected = cross_sections(&whole, [1.0; 3], &[(label, &line(middle.map(|at| at + 10), step))], 1)[0][1];
        let found = survey.finish()[0][1];
        assert!((found.area / expected.area - 1.0).abs() < 1e-4 && found.contacts == expected.contacts);
    }
}
