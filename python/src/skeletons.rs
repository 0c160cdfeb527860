//! Clean-up of skeletons whose vertices are floats. Only the edges change.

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

/// Changes a skeleton, and returns its edges in the numbers that the vertices had.
fn edges_after<'py>(
    py: Python<'py>,
    [points, radii, edges]: [&[u8]; 3],
    change: impl FnOnce(&mut Skeleton<(u32, Point)>) + Send,
) -> PyResult<Bound<'py, PyByteArray>> {
    let (points, radii) = (arrays::values::<Point>(points), arrays::values::<f32>(radii));
    if !points.as_flattened().iter().chain(&radii).all(|value| value.abs() < 1e15) {
        return Err(errors::input("a skeleton's vertices and radii must be finite, and under 1e15"));
    }
    // Osteoid marks an unknown radius with -1.
    let radii = radii.into_iter().map(|radius| radius.max(0.0)).collect();
    let mut skeleton = checked((0..).zip(points).collect(), radii, edges)?;
    py.detach(|| change(&mut skeleton));
    let edges: Vec<_> = skeleton.edges.iter().map(|edge| edge.map(|end| skeleton.vertices[end as usize].0)).collect();
    Ok(arrays::bytes(py, &edges))
}

#[pyfunction]
pub fn clean<'py>(
    py: Python<'py>,
    parts: (&[u8], &[u8], &[u8]),
    min_cable_length: f64,
    tick_threshold: f64,
) -> PyResult<Bound<'py, PyByteArray>> {
    let settings = CleanUp { min_cable_length, tick_threshold };
    edges_after(py, parts.into(), |skeleton| skeleton.clean(|vertex| vertex.1, &settings))
}

#[pyfunction]
pub fn join<'py>(
    py: Python<'py>,
    parts: (&[u8], &[u8], &[u8]),
    distance: f32,
    within_radii: bool,
) -> PyResult<Bound<'py, PyByteArray>> {
    edges_after(py, parts.into(), |skeleton| skeleton.join_within(|vertex| vertex.1, distance, within_radii))
}
