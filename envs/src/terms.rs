//! The named parts of a reward, and other values that a task wants logged.
//!
//! A task names them anywhere in its `step`, outside loops and branches. Naming a value changes no bit of a run.

use std::cell::RefCell;

use fdual_scalar::{Expr, Scalar};
use serde::{Deserialize, Serialize};

thread_local! {
    /// What the step that is being recorded on this thread has named so far.
    static NAMED: RefCell<Option<Vec<Term>>> = const { RefCell::new(None) };
}

/// Whether a logged value is part of the reward.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TermKind {
    Reward,
    Metric,
}

/// What a logged value is called.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TermName {
    pub kind: TermKind,
    pub name: String,
}

impl TermName {
    /// The tag of its curve: `reward/NAME` or `metrics/NAME`.
    pub fn tag(&self) -> String {
        match self.kind {
            TermKind::Reward => format!("reward/{}", self.name),
            TermKind::Metric => format!("metrics/{}", self.name),
        }
    }
}

pub(crate) struct Term {
    pub name: TermName,
    pub value: Expr,
}

/// Names a part of the reward, and returns it. Its sum over each episode is logged as `reward/NAME`.
///
/// Parts with one name are added up.
pub fn reward_term(name: &str, value: Expr) -> Expr {
    note(TermName { kind: TermKind::Reward, name: name.into() }, value);
    value
}

/// Names any value of a step. Its sum over each episode is logged as `metrics/NAME`.
pub fn metric(name: &str, value: Expr) {
    note(TermName { kind: TermKind::Metric, name: name.into() }, value);
}

fn note(name: TermName, value: Expr) {
    NAMED.with_borrow_mut(|named| {
        let Some(terms) = named else { return };
        match terms.iter_mut().find(|term| term.name == name) {
            Some(term) => term.value = term.value.detach() + value.detach(),
            None => terms.push(Term { name, value }),
        }
    });
}

/// Puts the terms of an enclosing step back in place, also when a formula panics.
struct Enclosing(Option<Vec<Term>>);

impl Drop for Enclosing {
    fn drop(&mut self) {
        NAMED.set(self.0.take());
    }
}

/// Runs `formula`, and adds all that it names to `terms`.
pub(crate) fn collect<T>(terms: &mut Vec<Term>, formula: impl FnOnce() -> T) -> T {
    let _enclosing = Enclosing(NAMED.replace(Some(Vec::new())));
    let result = formula();
    terms.extend(NAMED.take().into_iter().flatten());
    result
}
