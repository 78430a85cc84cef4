//! Functions of one number that a backend applies to each element of a matrix, with their derivatives.

use crate::scalar::Scalar;
use crate::sloped::Sloped;

/// A formula of one number, such as a network's activation. A CPU inlines it into its loops, so mark the
/// methods `#[inline(always)]`. It may have no loop or branch.
pub trait Elementwise: Copy + Send + Sync + 'static {
    fn value<S: Scalar>(self, input: S) -> S;

    /// The derivative as a formula of the value, where there is one. A backend then keeps nothing else for its way
    /// back.
    #[inline(always)]
    fn slope_at_value<S: Scalar>(self, _value: S) -> Option<S> {
        None
    }

    /// The value with its derivative, which follows from [`Elementwise::value`] unless there is a formula for it.
    #[inline(always)]
    fn with_slope<S: Scalar>(self, input: S) -> Sloped<S> {
        let found = self.value(Sloped::variable(input));
        match self.slope_at_value(found.value) {
            Some(slope) => Sloped { value: found.value, slope },
            None => found,
        }
    }
}
