//! The CPU's products of bfloat16 factors, with float32 sums. A bfloat16 is the upper half of a float32.
//!
//! Both factors are first rounded and laid out as the instructions want them. Each entry of a product is summed in
//! one order, whichever row it is in and however many rows there are.

#[cfg(target_arch = "x86_64")]
mod multiply;
#[cfg(target_arch = "x86_64")]
mod pack;
#[cfg(target_arch = "x86_64")]
mod unit;

#[cfg(not(target_arch = "x86_64"))]
pub(crate) use self::absent::Unit;
#[cfg(target_arch = "x86_64")]
pub(crate) use self::unit::Unit;

/// Rows of a float32 matrix, each `stride` after the one before.
#[derive(Clone, Copy)]
#[cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "no unit reads it"))]
pub(crate) struct Matrix<'a> {
    pub values: &'a [f32],
    pub rows: usize,
    pub columns: usize,
    pub stride: usize,
}

/// Which factor a matrix is to be, and whether it is transposed for that.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Left,
    LeftTransposed,
    Right,
    RightTransposed,
}

/// A part of a factor: 16 of its outer index by 32 of its inner index, as pairs of neighbours along the inner one. A
/// left factor has a line for each outer index, and a right factor a line for each pair.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Block([[u32; 16]; 16]);

/// A rounded factor, padded with zeros to whole pairs of blocks.
#[derive(Default)]
#[cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "no unit reads it"))]
pub(crate) struct Factor {
    /// `[outer][depth]`
    blocks: Vec<Block>,
    /// The blocks along the inner index.
    depth: usize,
}

/// The two factors of a product, and the unit that multiplies them.
#[derive(Clone, Copy)]
#[cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "no unit reads it"))]
pub(crate) struct Rounded<'a> {
    pub unit: Unit,
    pub left: &'a Factor,
    pub right: &'a Factor,
}

#[cfg(not(target_arch = "x86_64"))]
mod absent {
    use super::{Factor, Matrix, Role, Rounded};
    use crate::product::{Output, Product};

    /// This kind of CPU has none.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) enum Unit {}

    impl Unit {
        pub fn that_pays() -> Option<Self> {
            None
        }

        pub fn pack(self, _: Matrix, _: Role, _: &mut Factor) {
            match self {}
        }
    }

    impl Rounded<'_> {
        pub fn multiply(self, _: &Product, _: Output) {
            match self.unit {}
        }
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::{Factor, Matrix, Role, Rounded, Unit};
    use crate::product::{Left, Merge, Product, ROW_ALIGN};

    /// Small whole numbers are exact in bfloat16, and so are their products' sums in float32.
    #[test]
    fn each_unit_multiplies_exactly_in_every_role_and_at_awkward_sizes() {
        let entry =
            |seed: usize, row: usize, column: usize| ((row * 31 + column * 17 + seed) * 7919 % 23) as f32 - 11.0;
        let cases = [[1, 1, 1], [32, 32, 32], [17, 33, 40], [70, 95, 15], [33, 7, 130]];
        for (unit, [rows, inner, columns]) in Unit::all().into_iter().flat_map(|unit| cases.map(|case| (unit, case))) {
            for is_transposed in [false, true] {
                let factor = |seed, [height, width]: [usize; 2], roles: [Role; 2]| {
                    let [rows, columns] = if is_transposed { [width, height] } else { [height, width] };
                    let stride = columns + 3;
                    let value = |at: usize| match (at / stride, at % stride) {
                        (_, column) if column >= columns => f32::NAN,
                        (row, column) if is_transposed => entry(seed, column, row),
                        (row, column) => entry(seed, row, column),
                    };
                    let values: Vec<f32> = (0..rows * stride).map(value).collect();
                    let mut factor = Factor::default();
                    unit.pack(
                        Matrix { values: &values, rows, columns, stride },
                        roles[usize::from(is_transposed)],
                        &mut factor,
                    );
                    factor
                };
                let left = factor(1, [rows, inner], [Role::Left, Role::LeftTransposed]);
                let right = factor(2, [inner, columns], [Role::Right, Role::RightTransposed]);
                let padded = columns.next_multiple_of(ROW_ALIGN);
                let product = Product {
                    rows,
                    inner,
                    columns: padded,
                    used_columns: padded,
                    left: Left { values: &[], row_stride: 0, inner_stride: 0 },
                    right: &[],
                    rounded: Some(Rounded { unit, left: &left, right: &right }),
                };
                let mut found = vec![f32::NAN; rows * padded];
                product.multiply(&mut found, Merge::Replace);
                let expected = |at: usize| match (at / padded, at % padded) {
                    (_, column) if column >= columns => 0.0,
                    (row, column) => (0..inner).map(|index| entry(1, row, index) * entry(2, index, column)).sum(),
                };
                assert_eq!(found, (0..rows * padded).map(expected).collect::<Vec<f32>>(), "{unit:?}");
            }
        }
    }
}
