//! Arrays in, through the buffer protocol, and out, as bytes that NumPy wraps.

use bytemuck::Pod;
use cutout::{Dense, Element};
use pyo3::{buffer::PyUntypedBuffer, prelude::*, types::PyByteArray};

use crate::errors;

/// A view of a three-dimensional array, whose voxels are read as unsigned integers.
pub fn dense(buffer: &PyUntypedBuffer) -> PyResult<Dense<'_>> {
    let (&[width, height, depth], &[x, y, z], None) = (buffer.shape(), buffer.strides(), buffer.suboffsets()) else {
        return Err(errors::input("the array must have three axes"));
    };
    let (shape, strides) = ([width, height, depth], [x, y, z]);
    let big_endian = matches!(buffer.format().to_bytes().first(), Some(b'>' | b'!'));
    let element = Element { big_endian, ..Element::unsigned(buffer.item_size()) };
    if shape.contains(&0) {
        return Ok(Dense { bytes: &[], first: 0, shape, strides, element });
    }
    let reaches = [0, 1, 2].map(|axis| strides[axis] * (shape[axis] as isize - 1));
    let first = reaches.iter().map(|reach| reach.min(&0).unsigned_abs()).sum();
    let length = reaches.iter().map(|reach| reach.unsigned_abs()).sum::<usize>() + element.bytes;
    // SAFETY: a strided buffer lies in one allocation, from its lowest voxel to its highest, which the exporter keeps
    // alive and in place for as long as `buffer` is held. The array may be writable, and is read with the GIL
    // released, so no other thread may write to it meanwhile. The Python documentation says so.
    let bytes = unsafe { std::slice::from_raw_parts(buffer.buf_ptr().cast::<u8>().sub(first), length) };
    Ok(Dense { bytes, first, shape, strides, element })
}

/// The values in the bytes of a contiguous array.
pub fn values<T: Pod>(bytes: &[u8]) -> Vec<T> {
    bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect()
}

/// Values as bytes that an array may change.
pub fn bytes<'py, T: Pod>(py: Python<'py>, values: &[T]) -> Bound<'py, PyByteArray> {
    PyByteArray::new(py, bytemuck::cast_slice(values))
}
