use serde::{Deserialize, Serialize};

/// A vector with bounds on each component, which may be infinite: Gymnasium's one-dimensional `Box`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "WrittenBounds", into = "WrittenBounds")]
pub struct BoxSpace {
    /// `[low, high]` for each component.
    pub bounds: Vec<[f64; 2]>,
}

impl BoxSpace {
    pub fn new(bounds: impl Into<Vec<[f64; 2]>>) -> Self {
        Self { bounds: bounds.into() }
    }

    pub fn unbounded(size: usize) -> Self {
        Self::new(vec![[f64::NEG_INFINITY, f64::INFINITY]; size])
    }

    pub fn size(&self) -> usize {
        self.bounds.len()
    }

    pub fn contains(&self, point: &[f32]) -> bool {
        let inside = |(value, &[low, high]): (&f32, &[f64; 2])| (low as f32..=high as f32).contains(value);
        point.len() == self.size() && point.iter().zip(&self.bounds).all(inside)
    }
}

/// Each component's bounds, with none for one that is infinite, since JSON has no such number.
type WrittenBounds = Vec<[Option<f64>; 2]>;

impl From<BoxSpace> for WrittenBounds {
    fn from(space: BoxSpace) -> Self {
        space.bounds.into_iter().map(|ends| ends.map(|end| end.is_finite().then_some(end))).collect()
    }
}

impl From<WrittenBounds> for BoxSpace {
    fn from(written: WrittenBounds) -> Self {
        let ends = |[low, high]: [Option<f64>; 2]| [low.unwrap_or(f64::NEG_INFINITY), high.unwrap_or(f64::INFINITY)];
        Self { bounds: written.into_iter().map(ends).collect() }
    }
}
