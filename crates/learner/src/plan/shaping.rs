//! The reward that is learnt from: the task's own, and multiples of its named terms.

use fdual_envs::{TermName, Transition};
use fdual_scalar::Expr;

use crate::error::LearnerError;
use crate::settings::Settings;

/// Each weight, with the position of its term among the task's.
pub(crate) struct Shaping(Vec<(usize, f64)>);

impl Shaping {
    pub fn new(settings: &Settings, terms: &[TermName]) -> Result<Self, LearnerError> {
        let position = |name: &String| {
            let known = || terms.iter().map(|term| term.name.clone()).collect();
            let unknown = || LearnerError::UnknownTerm { name: name.clone(), known: known() };
            terms.iter().position(|term| term.name == *name).ok_or_else(unknown)
        };
        let weighted = settings.shaping.iter().filter(|&(_, &weight)| weight != 0.0);
        weighted.map(|(name, &weight)| Ok((position(name)?, weight))).collect::<Result<_, _>>().map(Self)
    }

    pub fn reward(&self, transition: &Transition) -> Expr {
        self.0.iter().fold(transition.reward, |reward, &(term, weight)| reward + transition.terms[term] * weight)
    }
}
