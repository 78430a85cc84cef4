//! The window of the latest batches, where more than one is kept.
//!
//! A sample stays as it was collected: with its observation normalised as the policy then saw it, and with that
//! policy's density of its action. Its values are worked out anew in each iteration.

use fdual_model::log_prob;
use fdual_runtime::{Forward, Keyed, Lifetime, Memory, Place, PlanError, RowCopy, Shape, Span, Stage, Sweep, Work};
use fdual_scalar::Scalar;

use super::layout::Layout;
use crate::settings::Settings;

/// The work that keeps a window.
pub(super) struct Window {
    /// Drops the oldest batch, to make room for a rollout.
    pub age: Vec<Work>,
    /// Fills the window with copies of the first batch.
    pub fill: Vec<Work>,
    /// Values what the truncated steps led to, and gives each sample its `likeness`.
    pub review: Keyed<Sweep>,
    /// min(1, π/π₀) of each sample's action, by which its advantage counts towards values (Munos et al. 2016; Espeholt
    /// et al. 2018). It has one step more than the window, which stays zero.
    pub likeness: Place,
}

impl Window {
    pub fn new(memory: &mut Memory, settings: &Settings, layout: &Layout) -> Result<Self, PlanError> {
        let for_samples = |shape: Shape| shape.for_lanes(settings.envs).for_steps(settings.window_steps() + 1);
        let actions = layout.source.action_bounds.len();
        let means = memory.declare("window.means", for_samples(Shape::row(actions)), Lifetime::Scratch);
        let likeness = memory.declare("window.likeness", for_samples(Shape::ONE), Lifetime::Scratch);

        let older_steps = settings.window_steps() - settings.steps;
        let envs = Span::lanes(settings.envs);
        let mut age = vec![move_back(memory, settings, layout, |place| place)?.into()];
        if let Some(is_continuing) = layout.is_continuing() {
            let last_older = layout.batch.truncated.at(older_steps - 1);
            let cut_off = Sweep::of(memory, envs, |io, _| {
                let truncated = io.load(last_older).max(-io.load(is_continuing) + 1.0);
                io.store(last_older, truncated);
            })?;
            age.push(cut_off.into());
        }
        // No copy continues the one before it.
        let last = layout.batch.truncated.at(settings.window_steps() - 1);
        let cut_off = Sweep::of(memory, envs, |io, _| io.store(last, 1.0))?;
        let copy = move_back(memory, settings, layout, |place| place.reversed(older_steps))?;
        let review = review(memory, settings, layout, means, likeness)?;
        Ok(Self { age, fill: vec![cut_off.into(), copy.into()], review, likeness })
    }
}

/// Replaces each step but those of the newest batch by the step that is one batch later. `order` gives a place the
/// order of its steps.
fn move_back(
    memory: &Memory,
    settings: &Settings,
    layout: &Layout,
    order: impl Fn(Place) -> Place,
) -> Result<Keyed<Sweep>, PlanError> {
    let batch = &layout.batch;
    let later = |place: Place| order(place.later(settings.steps));
    let mut rows = vec![batch.policy_inputs, batch.final_inputs];
    rows.extend(layout.source.observations.critic.map(|_| batch.critic_inputs));
    let copy = |row: Place| RowCopy::new(later(row.all_fields()), order(row.all_fields())).into();
    let mut stages: Vec<Stage> = rows.into_iter().map(copy).collect();
    stages.push(Stage::routine(memory, |io, _| {
        for place in [batch.reward, batch.terminated, batch.truncated] {
            let value = io.load(later(place));
            io.store(order(place), value);
        }
    })?);
    Sweep::new(memory, Span { lanes: settings.envs, steps: settings.window_steps() - settings.steps }, stages)
}

fn review(
    memory: &Memory,
    settings: &Settings,
    layout: &Layout,
    means: Place,
    likeness: Place,
) -> Result<Keyed<Sweep>, PlanError> {
    let batch = &layout.batch;
    let final_values = Forward {
        network: layout.critic.clone(),
        inputs: batch.final_inputs,
        outputs: batch.final_value,
        only_if: Some(batch.truncated),
    };
    let policy = Forward { network: layout.actor.clone(), inputs: batch.policy_inputs, outputs: means, only_if: None };
    let compare = Stage::routine(memory, |io, _| {
        let log_prob = log_prob(&io.load_all(batch.action), &io.load_all(means), &layout.load_log_std(io));
        let log_ratio = log_prob - io.load(batch.log_prob);
        io.store(likeness, log_ratio.min(0.0).exp());
    })?;
    let stages = vec![Stage::Forward(final_values), Stage::Forward(policy), compare];
    Sweep::new(memory, Span::lanes(settings.samples()), stages)
}
