//! Fixed tendons, and single joints seen as such: lengths that are linear in the joints' positions.

use std::collections::BTreeMap;

use fdual_scalar::{Scalar, sum};

use crate::description::Coordinate;
use crate::model::Model;

#[derive(Clone, Debug)]
pub(crate) struct Path {
    /// Each link with its coefficient, in rising order.
    terms: Vec<(usize, f64)>,
    /// Its acceleration under a unit force in the pose as described: MuJoCo's `tendon_invweight0`.
    pub inverse_weight: f64,
}

impl Path {
    /// A link may have several terms. It has no inverse weight yet.
    pub fn new(terms: impl IntoIterator<Item = (usize, f64)>) -> Self {
        let mut merged = BTreeMap::new();
        terms.into_iter().for_each(|(link, coefficient)| *merged.entry(link).or_insert(0.0) += coefficient);
        Self { terms: merged.into_iter().collect(), inverse_weight: 0.0 }
    }

    pub fn length<S: Scalar>(&self, model: &Model, qpos: &[S]) -> S {
        sum(self.terms.iter().map(|&(link, coefficient)| qpos[model.links[link].coordinate] * coefficient))
    }

    /// The length at which its joints' own springs are slack.
    pub fn slack_length(&self, model: &Model) -> f64 {
        self.terms.iter().map(|&(link, coefficient)| model.links[link].joint.spring_reference * coefficient).sum()
    }

    /// Each degree of freedom with its effect on the length.
    pub fn moment<S: Scalar>(&self) -> Vec<(usize, S)> {
        self.terms.iter().map(|&(link, coefficient)| (link, coefficient.into())).collect()
    }
}

impl Model {
    pub(crate) fn path_of(&self, coordinate: Coordinate) -> Path {
        match coordinate {
            Coordinate::Tendon(tendon) => self.tendons[tendon].clone(),
            Coordinate::Joint(joint) => {
                let link = self.joint_ranges(joint).qvel.start;
                Path { terms: vec![(link, 1.0)], inverse_weight: self.links[link].inverse_weight }
            }
        }
    }
}
