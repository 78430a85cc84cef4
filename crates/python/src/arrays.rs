//! NumPy arrays, through Python's buffer protocol.

use pyo3::buffer::{Element, PyBuffer};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyByteArray;

/// A flat, writable array.
pub type Array<'py> = Bound<'py, PyAny>;

pub trait Item: bytemuck::NoUninit {
    const DTYPE: &str;
}

impl Item for f32 {
    const DTYPE: &str = "f";
}

impl Item for f64 {
    const DTYPE: &str = "d";
}

impl Item for bool {
    const DTYPE: &str = "?";
}

pub fn array<'py, T: Item>(py: Python<'py>, values: &[T]) -> PyResult<Array<'py>> {
    static FROM_BUFFER: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    FROM_BUFFER.import(py, "numpy", "frombuffer")?.call1((PyByteArray::new(py, bytemuck::cast_slice(values)), T::DTYPE))
}

/// An array's values in C order, whatever its shape. The array must have this type already.
pub fn values<T: Element>(array: &Bound<PyAny>) -> PyResult<Vec<T>> {
    PyBuffer::get(array)?.to_vec(array.py())
}

/// The flags in an array of `uint8`.
pub fn flags(array: &Bound<PyAny>) -> PyResult<Vec<bool>> {
    Ok(values::<u8>(array)?.into_iter().map(|flag| flag != 0).collect())
}
