//! The rows of a contact in a pyramidal cone.
//!
//! It has a normal axis and maybe friction axes, each already times its coefficient. With no friction the normal is the
//! one row. Otherwise the rows are the edges of a pyramid: the normal plus and minus each friction axis.

use fdual_scalar::{Mask, Scalar, state, sum};

#[derive(Clone, Debug)]
pub(super) struct Pyramid<S> {
    pub weight: S,
    /// Along each axis.
    pub reference: Vec<S>,
    /// How much the two edges along each friction axis count.
    pub shares: Vec<S>,
}

state!(Pyramid { weight, reference, shares });

struct Edge<S> {
    /// Its place among the flags.
    flag: usize,
    axis: usize,
    sign: f64,
    share: S,
}

impl<S: Scalar> Pyramid<S> {
    /// Where the robot cannot move along a friction axis, as a planar one cannot sideways, its two edges are one row
    /// that counts twice.
    fn edges(&self) -> Vec<Edge<S>> {
        let edge = |flag, axis, sign, share| Edge { flag, axis, sign, share };
        let of_axis = |(axis, &share): (usize, &S)| match self.reference[axis].always_zero() {
            true => vec![edge(2 * axis - 2, axis, 0.0, share * 2.0)],
            false => vec![edge(2 * axis - 2, axis, 1.0, share), edge(2 * axis - 1, axis, -1.0, share)],
        };
        if self.shares.is_empty() {
            vec![edge(0, 0, 0.0, S::from(1.0))]
        } else {
            (1..).zip(&self.shares).flat_map(of_axis).collect()
        }
    }

    /// Each row's flag, and whether the row pushes at this excess.
    pub fn pushing(&self, excess: &[S]) -> Vec<(usize, Mask<S>)> {
        self.edges().iter().map(|edge| (edge.flag, (excess[0] + excess[edge.axis] * edge.sign).below(0.0))).collect()
    }

    /// The flags of [`Pyramid::pushing`].
    pub fn flags(&self, excess: &[S]) -> Vec<S> {
        let mut flags = vec![S::from(0.0); 2 * self.reference.len()];
        self.pushing(excess).into_iter().for_each(|(flag, pushing)| flags[flag] = pushing.0);
        flags
    }

    /// The sum of `weight · edge · edgeᵀ` over the flagged rows, times a vector along the axes.
    pub fn stiffness_times(&self, flags: &[S], vector: &[S]) -> Vec<S> {
        let edges = self.edges();
        let entry = |factor: &dyn Fn(&Edge<S>) -> f64| {
            sum(edges.iter().map(|edge| flags[edge.flag] * (edge.share * factor(edge)))) * self.weight
        };
        let mut result = vec![entry(&|_| 1.0) * vector[0]];
        for (axis, &along) in vector.iter().enumerate().skip(1) {
            let [mixed, own] =
                [1, 2].map(|power| entry(&|edge| if edge.axis == axis { edge.sign.powi(power) } else { 0.0 }));
            result[0] += mixed * along;
            result.push(mixed * vector[0] + own * along);
        }
        result
    }
}
