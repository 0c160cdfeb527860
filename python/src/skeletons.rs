//! Clean-up of skeletons whose vertices are floats. No vertex is moved or added.

use foldhash::HashMap;
use pyo3::{prelude::*, types::PyByteArray};
use skeleton::{CleanUp, Point, Skeleton};

use crate::{arrays, errors};

/// A skeleton, if its parts fit together.
pub fn checked<P>(vertices: Vec<P>, radii: Vec<f32>, edges: &[u8]) -> PyResult<Skeleton<P>> {
    let edges: Vec<[u32; 2]> = arrays::values(edges);
    if radii.len() != vertices.len() || edges.as_flattened().iter().any(|&end| end as usize >= vertices.len()) {
        return Err(errors::input("a skeleton needs one radius a vertex, and edges between its own vertices"));
    }
    Ok(Skeleton { vertices, radii, edges })
}

/// The numbers that the remaining vertices had, and the edges between them.
type Remains<'py> = [Bound<'py, PyByteArray>; 2];

/// Fuses equal vertices, changes the skeleton, and drops the vertices that are left with no edge.
fn remains_after<'py>(
    py: Python<'py>,
    [points, radii, edges]: [&[u8]; 3],
    change: impl FnOnce(&mut Skeleton<(u32, Point)>) + Send,
) -> PyResult<Remains<'py>> {
    let (points, radii) = (arrays::values::<Point>(points), arrays::values::<f32>(radii));
    if !points.as_flattened().iter().chain(&radii).all(|value| value.abs() < 1e15) {
        return Err(errors::input("a skeleton's vertices and radii must be finite, and under 1e15"));
    }
    // Osteoid marks an unknown radius with -1.
    let radii = radii.into_iter().map(|radius| radius.max(0.0)).collect();
    let mut skeleton = checked((0..).zip(points).collect(), radii, edges)?;
    py.detach(|| {
        fuse_equal_vertices(&mut skeleton);
        change(&mut skeleton);
        skeleton.drop_loose_vertices();
    });
    let numbers: Vec<_> = skeleton.vertices.iter().map(|vertex| vertex.0).collect();
    Ok([arrays::bytes(py, &numbers), arrays::bytes(py, &skeleton.edges)])
}

fn fuse_equal_vertices(skeleton: &mut Skeleton<(u32, Point)>) {
    let mut first_at = HashMap::with_capacity_and_hasher(skeleton.vertices.len(), Default::default());
    // Adding 0 turns -0 into 0.
    let first =
        |&(number, point): &(u32, Point)| *first_at.entry(point.map(|at| (at + 0.0).to_bits())).or_insert(number);
    let firsts: Vec<_> = skeleton.vertices.iter().map(first).collect();
    skeleton.fuse_vertices(&firsts);
    skeleton.drop_loose_vertices();
}

#[pyfunction]
pub fn clean<'py>(
    py: Python<'py>,
    parts: (&[u8], &[u8], &[u8]),
    min_cable_length: f64,
    tick_threshold: f64,
) -> PyResult<Remains<'py>> {
    let settings = CleanUp { min_cable_length, tick_threshold };
    remains_after(py, parts.into(), |skeleton| skeleton.clean(|vertex| vertex.1, &settings))
}

#[pyfunction]
pub fn join<'py>(
    py: Python<'py>,
    parts: (&[u8], &[u8], &[u8]),
    distance: f32,
    within_radii: bool,
) -> PyResult<Remains<'py>> {
    remains_after(py, parts.into(), |skeleton| skeleton.join_within(|vertex| vertex.1, distance, within_radii))
}
