//! Values that each episode draws anew.

use fdual_scalar::{Expr, Random};

/// The range of each value. One whose ends are equal is a constant, and takes no room in a state.
#[derive(Clone)]
pub(crate) struct Ranges(pub Vec<[f64; 2]>);

impl Ranges {
    fn open(&self) -> impl Iterator<Item = &[f64; 2]> {
        self.0.iter().filter(|[low, high]| low < high)
    }

    /// How many values are drawn.
    pub fn drawn(&self) -> usize {
        self.open().count()
    }

    pub fn draw(&self, random: &mut Random) -> Vec<Expr> {
        self.open().map(|&[low, high]| random.uniform(low, high)).collect()
    }

    /// All values, given those that were drawn.
    pub fn values(&self, drawn: &[Expr]) -> Vec<Expr> {
        let mut drawn = drawn.iter().copied();
        self.0.iter().map(|&[low, high]| if low < high { drawn.next() } else { None }.unwrap_or(low.into())).collect()
    }
}
