//! Structures of scalars as the rows of tables and arrays.

use std::cell::RefCell;
use std::marker::PhantomData;

use fdual_scalar::{Array, Indexing, Scalar, State, Table, for_each_below, repeat};

use crate::algebra::{Mat3, Vec3};

/// A structure with a fixed number of scalars. Implement it with [`record!`].
pub(crate) trait Record<S>: State<S> {
    fn zeros() -> Self;

    fn from_scalars(scalars: &[S]) -> Self
    where
        S: Copy,
    {
        let mut record = Self::zeros();
        record.set_scalars(scalars);
        record
    }
}

/// Implements [`Record`] and [`State`] for a struct that is generic over its scalar, and for arrays of it.
macro_rules! record {
    ($name:ident { $($field:tt),* }) => {
        fdual_scalar::state!($name { $($field),* });

        impl<S: fdual_scalar::Scalar, const N: usize> $crate::records::Record<S> for [$name<S>; N] {
            fn zeros() -> Self {
                std::array::from_fn(|_| $crate::records::Record::<S>::zeros())
            }
        }

        impl<S: fdual_scalar::Scalar> $crate::records::Record<S> for $name<S> {
            fn zeros() -> Self {
                Self { $($field: $crate::records::Record::<S>::zeros()),* }
            }
        }
    };
}
pub(crate) use record;

impl<S: Scalar> Record<S> for S {
    fn zeros() -> Self {
        S::from(0.0)
    }
}

impl<S: Scalar> Record<S> for Vec3<S> {
    fn zeros() -> Self {
        Self::zero()
    }
}

impl<S: Scalar> Record<S> for Mat3<S> {
    fn zeros() -> Self {
        Self::zero()
    }
}

impl<S: Scalar, const N: usize> Record<S> for [S; N] {
    fn zeros() -> Self {
        [S::from(0.0); N]
    }
}

impl<S: Scalar, const N: usize> Record<S> for [Vec3<S>; N] {
    fn zeros() -> Self {
        [Vec3::zero(); N]
    }
}

/// A record of constants, on another scalar.
pub(crate) fn lifted<S: Scalar, T: Record<S>>(constants: &impl State<f64>) -> T {
    T::from_scalars(&constants.scalars().into_iter().map(S::from).collect::<Vec<S>>())
}

/// A table of records. `T` is the record on `f64`.
#[derive(Clone, Debug)]
pub(crate) struct Rows<T>(Table, PhantomData<T>);

impl<T: State<f64>> Rows<T> {
    pub fn new(rows: &[T]) -> Self {
        Self(Table::new(&rows.iter().map(State::scalars).collect::<Vec<_>>()), PhantomData)
    }

    pub fn len(&self) -> usize {
        self.0.rows()
    }

    /// One row, as the same record on `S`.
    pub fn get<S: Indexing, Row: Record<S>>(&self, index: S) -> Row {
        Row::from_scalars(&self.0.row(index))
    }
}

/// An array of structures. A field that every write gives the same constant folds as that constant, so in a loop no
/// read may come before the write that it sees.
pub(crate) struct Slots<S: Indexing, T> {
    rows: usize,
    written: RefCell<Option<Written<S, T>>>,
}

struct Written<S: Indexing, T> {
    array: Array<S>,
    /// The first value that was written, which shows the sizes of the structure's lists.
    example: T,
    constants: Vec<Option<f64>>,
}

impl<S: Indexing, T: State<S>> Slots<S, T> {
    pub fn new(rows: usize) -> Self {
        Self { rows, written: RefCell::new(None) }
    }

    pub fn write(&self, row: S, value: &T) {
        let scalars = value.scalars();
        let mut written = self.written.borrow_mut();
        let written = written.get_or_insert_with(|| Written {
            array: Array::new(self.rows, scalars.len()),
            example: value.clone(),
            constants: scalars.iter().map(|scalar| scalar.known()).collect(),
        });
        for (constant, scalar) in written.constants.iter_mut().zip(&scalars) {
            *constant = constant.filter(|&constant| scalar.known() == Some(constant));
        }
        written.array.write(row, 0, &scalars);
    }

    pub fn read(&self, row: S) -> T {
        let written = self.written.borrow();
        let Written { array, example, constants } = written.as_ref().expect("a write comes before any read");
        let fields = array.read(row, 0..constants.len()).into_iter().zip(constants);
        let mut value = example.clone();
        value.set_scalars(&fields.map(|(field, constant)| constant.map_or(field, S::from)).collect::<Vec<S>>());
        value
    }
}

/// Values that can be picked by an index. One that is picked by a constant costs nothing.
pub(crate) struct Indexed<S: Indexing, T> {
    values: Vec<T>,
    slots: Slots<S, T>,
}

impl<S: Indexing, T: State<S>> Indexed<S, T> {
    pub fn new(values: Vec<T>) -> Self {
        let slots = Slots::new(values.len());
        values.iter().enumerate().for_each(|(row, value)| slots.write(S::from(row as f64), value));
        Self { values, slots }
    }

    pub fn get(&self, index: S) -> T {
        /// Choosing among so few is faster than loading each lane's own.
        const MOST_CHOSEN: usize = 4;
        let later = |earlier: T, (row, value): (usize, &T)| index.above(row as f64 - 0.5).choose(value, &earlier);
        match index.known() {
            Some(index) => self.values[index as usize].clone(),
            None if self.values.len() <= MOST_CHOSEN => {
                self.values.iter().enumerate().skip(1).fold(self.values[0].clone(), later)
            }
            None => self.slots.read(index),
        }
    }
}

/// Calls `body` for each index below a count that all lanes share: written out if the count is at most `most_unrolled`,
/// and else in a loop.
pub(crate) fn for_each_index<S: Indexing, T: State<S>>(
    count: S,
    limits: Unrolling,
    state: &mut T,
    mut body: impl FnMut(S, &mut T),
) {
    match count.known().map(|count| count as usize) {
        Some(count) if count <= limits.most_unrolled => (0..count).for_each(|index| body(S::from(index as f64), state)),
        Some(count) => repeat(count, state, body),
        None => for_each_below(count, limits.most, state, |index, _, state| body(index, state)),
    }
}

/// The bounds of [`for_each_index`].
#[derive(Clone, Copy)]
pub(crate) struct Unrolling {
    pub most_unrolled: usize,
    pub most: usize,
}
