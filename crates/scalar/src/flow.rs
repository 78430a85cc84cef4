//! Branches and bounded loops over any structure of scalars.
//!
//! SIMD lanes take a branch and leave a loop together. So control flow saves work but decides nothing: a lane may run
//! a body that it did not need, and the result must then be as good as if it had not.

use crate::scalar::{Mask, Scalar};

/// A structure of scalars that can pass through a branch or a loop. Implement it with [`state!`](crate::state).
pub trait State<S>: Clone {
    /// Calls `action` on each scalar, always in the same order.
    fn visit(&mut self, action: &mut impl FnMut(&mut S));

    fn scalars(&self) -> Vec<S>
    where
        S: Copy,
    {
        let mut scalars = Vec::new();
        self.clone().visit(&mut |scalar| scalars.push(*scalar));
        scalars
    }

    /// The inverse of [`State::scalars`].
    fn set_scalars(&mut self, scalars: &[S])
    where
        S: Copy,
    {
        let mut scalars = scalars.iter();
        self.visit(&mut |scalar| *scalar = *scalars.next().expect("a state must keep its size"));
        assert!(scalars.next().is_none(), "a state must keep its size");
    }
}

/// Implements [`State`] for a struct that is generic over its scalar: `state!(Pose { position, rotation })`.
#[macro_export]
macro_rules! state {
    ($name:ident { $($field:tt),* }) => {
        impl<S: $crate::Scalar> $crate::State<S> for $name<S> {
            fn visit(&mut self, action: &mut impl FnMut(&mut S)) {
                $($crate::State::<S>::visit(&mut self.$field, action);)*
            }
        }
    };
}

state!(Mask { 0 });

impl<S: Scalar> State<S> for S {
    fn visit(&mut self, action: &mut impl FnMut(&mut S)) {
        action(self);
    }
}

/// A body that only writes to arrays has no state.
impl<S> State<S> for () {
    fn visit(&mut self, _: &mut impl FnMut(&mut S)) {}
}

impl<S, T: State<S>> State<S> for Vec<T> {
    fn visit(&mut self, action: &mut impl FnMut(&mut S)) {
        self.iter_mut().for_each(|item| item.visit(action));
    }
}

impl<S, T: State<S>> State<S> for Option<T> {
    fn visit(&mut self, action: &mut impl FnMut(&mut S)) {
        self.iter_mut().for_each(|item| item.visit(action));
    }
}

impl<S, T: State<S>, const N: usize> State<S> for [T; N] {
    fn visit(&mut self, action: &mut impl FnMut(&mut S)) {
        self.iter_mut().for_each(|item| item.visit(action));
    }
}

impl<S, A: State<S>, B: State<S>> State<S> for (A, B) {
    fn visit(&mut self, action: &mut impl FnMut(&mut S)) {
        self.0.visit(action);
        self.1.visit(action);
    }
}

impl<S: Scalar> Mask<S> {
    /// [`Mask::select`] on each scalar of two structures.
    pub fn choose<T: State<S>>(self, yes: &T, no: &T) -> T {
        let scalars = yes.scalars().into_iter().zip(no.scalars()).map(|(yes, no)| self.select(yes, no));
        let mut chosen = yes.clone();
        chosen.set_scalars(&scalars.collect::<Vec<S>>());
        chosen
    }
}

/// Lets `body` change `state`, unless no lane needs it.
pub fn when<S: Scalar, T: State<S>>(needed: Mask<S>, state: &mut T, body: impl FnOnce(&mut T)) {
    let after = S::branch(needed, Some(&state.scalars()), || {
        body(state);
        state.scalars()
    });
    if let Some(after) = after {
        state.set_scalars(&after);
    }
}

/// Computes a value that will be used only where `needed` holds. Elsewhere it is `None` or arbitrary.
pub fn only_if<S: Scalar, T: State<S>>(needed: Mask<S>, body: impl FnOnce() -> T) -> Option<T> {
    let mut value = None;
    let scalars = S::branch(needed, None, || value.insert(body()).scalars())?;
    value.as_mut()?.set_scalars(&scalars);
    value
}

/// Calls `body(index, state)` at least once and at most `limit` times, for as long as the mask that it returns holds.
pub fn repeat_while<S: Scalar, T: State<S>>(limit: usize, state: &mut T, body: impl FnMut(S, &mut T) -> Mask<S>) {
    /// A search that is warm-started mostly ends at once, but its lanes wait for the slowest among them.
    const USUAL_ROUNDS: usize = 2;
    bounded_loop(limit, limit.min(USUAL_ROUNDS), state, body);
}

/// Calls `body(index, state)`, `times` ≥ 1 times, in a loop that stays rolled.
pub fn repeat<S: Scalar, T: State<S>>(times: usize, state: &mut T, mut body: impl FnMut(S, &mut T)) {
    bounded_loop(times, times, state, |index, state| {
        body(index, state);
        Mask::from(true)
    });
}

/// Calls `body(index, is_own, state)` for each index below a lane's `count`, which is at most `limit`.
///
/// A lane goes along with those that have a greater count. `is_own` does not hold for it in those rounds.
pub fn for_each_below<S: Scalar, T: State<S>>(
    count: S,
    limit: usize,
    state: &mut T,
    mut body: impl FnMut(S, Mask<S>, &mut T),
) {
    when(count.above(0.0), state, |state| {
        repeat_while(limit, state, |index: S, state| {
            body(index, index.below(count), state);
            (index + 1.0).below(count)
        });
    });
}

fn bounded_loop<S: Scalar, T: State<S>>(
    limit: usize,
    usual_rounds: usize,
    state: &mut T,
    mut body: impl FnMut(S, &mut T) -> Mask<S>,
) {
    let mut indexed = (S::from(0.0), state.clone());
    let last = S::iterate(&indexed.scalars(), usual_rounds, |scalars| {
        indexed.set_scalars(scalars);
        let again = body(indexed.0, &mut indexed.1);
        indexed.0 = indexed.0 + 1.0;
        (indexed.scalars(), S::evident(again) & indexed.0.below(limit as f64))
    });
    state.set_scalars(&last[1..]);
}
