//! Memory that a formula indexes by a value: tables of constants, and arrays that each lane has for itself.
//!
//! An index is cut to a whole number and kept within the rows that there are, so no access is ever out of bounds.

use std::cell::RefCell;
use std::ops::Range;

use crate::expr::Expr;
use crate::program::{Constants, Op};
use crate::scalar::Scalar;
use crate::tracer::{Handle, with_tracer};

/// A scalar that can index a [`Table`] or an [`Array`].
pub trait Indexing: Scalar {
    /// What holds one column of an [`Array`].
    type Cells;

    /// The number that it is for every input, if that is known.
    fn known(self) -> Option<f64>;

    /// The primitive behind [`Table::row`], for a row that is not [known](Indexing::known).
    fn load(column: &Constants, row: Self) -> Self;

    /// The primitive behind [`Array::new`].
    fn cells(rows: usize) -> Self::Cells;

    /// The primitive behind [`Array::read`].
    fn read(cells: &Self::Cells, row: Self) -> Self;

    /// The primitive behind [`Array::write`].
    fn write(cells: &Self::Cells, row: Self, value: Self);
}

/// The row that an index names among so many. NaN names the first.
fn bounded(index: f64, rows: usize) -> usize {
    (index as usize).min(rows - 1)
}

/// Rows of constants, which all lanes share. A column whose values are all equal folds as a constant does.
#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    columns: Vec<Column>,
    rows: usize,
}

#[derive(Clone, Debug, PartialEq)]
enum Column {
    Same(f64),
    Varied { exact: Vec<f64>, rounded: Constants },
}

impl Table {
    /// # Panics
    /// If the rows differ in length.
    pub fn new<R: AsRef<[f64]>>(rows: &[R]) -> Self {
        let width = rows.first().map_or(0, |row| row.as_ref().len());
        assert!(rows.iter().all(|row| row.as_ref().len() == width), "a table's rows must have one length");
        let column = |index: usize| {
            let exact: Vec<f64> = rows.iter().map(|row| row.as_ref()[index]).collect();
            match exact.iter().all(|&value| value == exact[0]) {
                true => Column::Same(exact[0]),
                false => Column::Varied { rounded: exact.iter().map(|&value| value as f32).collect(), exact },
            }
        };
        Self { columns: (0..width).map(column).collect(), rows: rows.len() }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The values of one row. Those that a recorded formula does not use are not loaded.
    pub fn row<S: Indexing>(&self, index: S) -> Vec<S> {
        let value = |column: &Column| match (column, index.known()) {
            (Column::Same(value), _) => S::from(*value),
            (Column::Varied { exact, .. }, Some(index)) => S::from(exact[bounded(index, self.rows)]),
            (Column::Varied { rounded, .. }, None) => S::load(rounded, index),
        };
        self.columns.iter().map(value).collect()
    }
}

/// Rows that each lane writes and reads for itself. What a lane has not written is arbitrary.
///
/// A write is not part of the state of a branch or a loop: it happens in every lane that runs the body, whether that
/// lane needed to or not. A lane that must not write names a row that is kept spare for this.
pub struct Array<S: Indexing>(Vec<S::Cells>);

impl<S: Indexing> Array<S> {
    /// A recorded program keeps only the columns that it reads.
    ///
    /// # Panics
    /// If there are no rows.
    pub fn new(rows: usize, columns: usize) -> Self {
        assert!(rows > 0, "an array needs a row");
        Self((0..columns).map(|_| S::cells(rows)).collect())
    }

    pub fn read(&self, row: S, columns: Range<usize>) -> Vec<S> {
        self.0[columns].iter().map(|cells| S::read(cells, row)).collect()
    }

    /// Writes neighbouring columns of one row.
    pub fn write(&self, row: S, first_column: usize, values: &[S]) {
        let columns = &self.0[first_column..first_column + values.len()];
        columns.iter().zip(values).for_each(|(cells, &value)| S::write(cells, row, value));
    }
}

impl Indexing for f64 {
    type Cells = RefCell<Vec<f64>>;

    fn known(self) -> Option<f64> {
        Some(self)
    }

    fn load(column: &Constants, row: Self) -> Self {
        column[bounded(row, column.len())].into()
    }

    fn cells(rows: usize) -> Self::Cells {
        RefCell::new(vec![f64::NAN; rows])
    }

    fn read(cells: &Self::Cells, row: Self) -> Self {
        let cells = cells.borrow();
        cells[bounded(row, cells.len())]
    }

    fn write(cells: &Self::Cells, row: Self, value: Self) {
        let mut cells = cells.borrow_mut();
        let row = bounded(row, cells.len());
        cells[row] = value;
    }
}

/// One of the arrays of the program being recorded.
pub struct RecordedCells {
    /// Names the recording, and the array by its number there.
    array: Handle,
    rows: u32,
}

impl Indexing for Expr {
    type Cells = RecordedCells;

    fn known(self) -> Option<f64> {
        self.constant()
    }

    fn load(column: &Constants, row: Self) -> Self {
        let row = row.id();
        Self::value(with_tracer(|tracer| {
            let address = tracer.define(Op::TableRow(column.len() as u32), &[row]);
            let table = tracer.table(column);
            tracer.define(Op::Load(table), &[address])
        }))
    }

    fn cells(rows: usize) -> Self::Cells {
        with_tracer(|tracer| {
            let number = tracer.array(rows);
            RecordedCells { array: tracer.handle(number as usize), rows: rows as u32 }
        })
    }

    fn read(cells: &Self::Cells, row: Self) -> Self {
        let row = row.id();
        Self::value(with_tracer(|tracer| {
            let address = tracer.define(Op::ArrayRow(cells.rows), &[row]);
            let array = tracer.resolve_array(cells.array);
            tracer.define(Op::Read(array), &[address])
        }))
    }

    fn write(cells: &Self::Cells, row: Self, value: Self) {
        let row = row.id();
        let value = value.id();
        with_tracer(|tracer| {
            let address = tracer.define(Op::ArrayRow(cells.rows), &[row]);
            let array = tracer.resolve_array(cells.array);
            tracer.define(Op::Write(array), &[address, value]);
        });
    }
}
