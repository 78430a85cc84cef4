//! From advantages to the coefficients that the actor's loss is given.

use fdual_runtime::{Fold, Io, Memory, PlanError, Span, Sweep, Work};
use fdual_scalar::Scalar;

use super::algorithm::{AdvantageMoments, Objectives, Weighed};

/// The advantages' moments, then whatever the algorithm solves for, and then each action's coefficient. `also` runs
/// along with that.
pub(super) fn weigh(
    memory: &Memory,
    weighed: Weighed,
    algorithm: &dyn Objectives,
    also: impl FnOnce(&mut Io),
) -> Result<Vec<Work>, PlanError> {
    let span = Span::lanes(weighed.count);
    let count = weighed.count as f64;
    let advantage = |io: &mut Io| vec![io.load(weighed.advantage)];
    let centre = Fold::once(memory, span, advantage, |io, sums| io.store(weighed.mean, sums[0] / count))?;

    let deviations = |io: &mut Io| {
        let deviation = io.load(weighed.advantage) - io.load(weighed.mean);
        vec![deviation.abs(), deviation.square()]
    };
    let scale = Fold::once(memory, span, deviations, |io, sums| {
        let [sizes, squares] = sums[..] else { unreachable!("there are two terms") };
        let moments = AdvantageMoments { mean: io.load(weighed.mean), spread: sizes / count };
        io.store(weighed.variance, squares / count);
        algorithm.begin_solving(io, moments);
    })?;

    let weigh = Sweep::of(memory, span, |io, _| {
        let advantage = io.load(weighed.advantage);
        let coefficient = algorithm.coefficient(io, advantage);
        io.store(weighed.coefficient, coefficient);
        also(io);
    })?;
    Ok([vec![centre.into(), scale.into()], algorithm.solve(memory)?, vec![weigh.into()]].concat())
}
