//! Learning with two critics of actions, from a buffer of past steps.
//!
//! Each sample is a step from the buffer, with the state that it led to a few steps later. There the policy tries some
//! *fresh* actions, which slow copies of the critics value. The mean of those values completes the critics' target,
//! and their differences from it are the advantages that the dual weighs for the actor.

use fdual_model::{ActionScale, Moments, OBSERVATION_CLIP, log_prob};
use fdual_objectives::squared_error_loss;
use fdual_runtime::{
    Fold, Forward, Io, Keyed, Lifetime, Loss, Memory, Network, Objective, Place, PlanError, Shape, Span, Stage, Sweep,
    Work,
};
use fdual_scalar::{Expr, Scalar, gradient, sum};

use super::algorithm::{ActorSample, Objectives, Weighed, objectives_of};
use super::buffer::{Buffer, Drawn};
use super::fit::actor_statistics;
use super::layout::{Layout, declare_inputs, layer_function};
use super::learning::{Critics, Learning};
use super::report::ReportBuilder;
use super::weighing::weigh;
use crate::settings::{ActionValues, Settings};

/// Multiplies a critic's actions, so that they vary about as much as its normalised observations do.
const ACTION_GAIN: f64 = 3.0;
/// The weight of the square by which the policy's mean is outside an action's range.
const EXCESS_PENALTY: f64 = 3.0;

/// The networks and buffers of this kind of critic. The buffers have a lane for each sample.
pub(crate) struct ActionValuePlaces {
    values: ActionValues,
    samples: usize,
    buffer: Buffer,
    pub drawn: Drawn,
    pub critics: [Keyed<Network>; 2],
    pub slow_copies: [Keyed<Network>; 2],
    /// The normalised observation and action of the sample's step.
    pub step_inputs: Place,
    pub target: Place,
    /// The policy's normalised observation of the later state, and its mean action there.
    pub policy_inputs: Place,
    mean_action: Place,
    /// The critics' normalised observation of the later state, and one fresh action after another.
    trial_inputs: Place,
    trial_values: [Place; 2],
    /// These have a step for each fresh action.
    pub action: Place,
    pub log_prob: Place,
    pub value: Place,
    pub weighed: Weighed,
    /// The mean of the targets, and that of their squares.
    target_moments: Place,
}

/// The moments that take an action in a task's units to a critic's input.
pub(crate) fn action_moments(bounds: [f64; 2]) -> Moments<f64> {
    let ActionScale { centre, scale, .. } = ActionScale::<f64>::of(bounds);
    Moments { mean: centre, variance: (scale / ACTION_GAIN).powi(2), floor: f32::MIN_POSITIVE.into() }
}

/// A critic's inputs for an action in a policy's units, which the task would clip.
fn action_inputs(layout: &Layout, action: &[Expr]) -> Vec<Expr> {
    let input = |(action, &bounds): (&Expr, _)| {
        let [low, high] = ActionScale::of(bounds).policy_range();
        (action.clip(low, high) * ACTION_GAIN).clip(-OBSERVATION_CLIP, OBSERVATION_CLIP)
    };
    action.iter().zip(&layout.source.action_bounds).map(input).collect()
}

impl ActionValuePlaces {
    pub fn new(memory: &mut Memory, values: ActionValues, settings: &Settings, layout: &Layout) -> Self {
        let architecture = layout.source.critic_architecture(settings);
        let mut network =
            |name| Network::new(memory, name, &architecture.widths, 0, layer_function(architecture.nonlinearity));
        let critics = [layout.critic.clone(), network("second_critic")];
        let slow_copies = [network("critic.slow"), network("second_critic.slow")];

        let buffer = layout.buffer.expect("action values have a buffer");
        let samples = settings.samples();
        let actions = layout.source.action_bounds.len();
        let mut inputs = |name, count| declare_inputs(memory, name, count, |row| row.for_lanes(samples));
        let step_inputs = inputs("drawn.step_inputs", architecture.widths[0]);
        let trial_inputs = inputs("drawn.trial_inputs", architecture.widths[0]);
        let policy_inputs = inputs("drawn.policy_inputs", layout.source.observations.policy);
        let mut of_samples = |name, shape: Shape| memory.declare(name, shape.for_lanes(samples), Lifetime::Scratch);
        let target = of_samples("drawn.target", Shape::ONE);
        let mean_action = of_samples("drawn.mean_action", Shape::row(actions));
        let trial_values = [(); 2].map(|()| of_samples("drawn.trial_value", Shape::ONE));
        let action = of_samples("fresh.action", Shape::columns(actions).for_steps(values.actions));
        let [log_prob, value, advantage, weight] = ["fresh.log_prob", "fresh.value", "fresh.advantage", "fresh.weight"]
            .map(|name| of_samples(name, Shape::ONE.for_steps(values.actions)));
        Self {
            values,
            samples,
            buffer,
            drawn: buffer.declare_drawn(memory, samples),
            critics,
            slow_copies,
            step_inputs,
            target,
            policy_inputs,
            mean_action,
            trial_inputs,
            trial_values,
            action,
            log_prob,
            value,
            weighed: Weighed::new(memory, samples * values.actions, advantage, weight),
            target_moments: memory.declare("target_moments", Shape::row(2), Lifetime::Reported),
        }
    }

    pub(super) fn plan(&self, memory: &mut Memory, settings: &Settings, layout: &Layout) -> Result<Critics, PlanError> {
        let algorithm = objectives_of(memory, settings, layout, self.weighed);
        let Self { buffer, drawn, .. } = *self;
        let draw = buffer.draw(memory, drawn, self.values, layout.seed, layout.scalars.discount)?;
        let learning = Learning {
            after_rollout: buffer.enter(memory, settings.steps, layout.batch.truncated, layout.is_continuing())?,
            draws: vec![draw, self.look(memory, layout, drawn)?, self.try_actions(memory, layout)?],
            estimate_advantages: vec![
                self.value_actions(memory, layout)?.into(),
                self.estimate(memory, layout, drawn)?,
            ],
            weigh: weigh(memory, self.weighed, algorithm.as_ref(), |_| {})?,
            after_fit: vec![self.follow(memory, settings)?.into(), self.narrow(memory, layout)?.into()],
            ..Learning::default()
        };

        let mut actor = Objective::new(memory, &layout.actor, vec![self.policy_inputs], |io, means, is_last_epoch| {
            self.actor_loss(io, layout, algorithm.as_ref(), means, is_last_epoch)
        })?;
        actor.rate_factors.push(layout.scalars.actor_rate);
        let mut objectives = vec![actor];
        for critic in &self.critics {
            objectives.push(Objective::new(memory, critic, vec![self.step_inputs], |io, values, _| {
                let loss = squared_error_loss(values[0], io.load(self.target)) * io.load(drawn.is_step);
                Loss { derivatives: gradient(loss, values), statistics: vec![loss] }
            })?);
        }
        let report = Box::new(self.reporter(layout));
        Ok(Critics { learning, algorithm, weighed: self.weighed.count, objectives, report })
    }

    /// Splits a critic's inputs into those of the observation and those of the action.
    fn split(inputs: Place, layout: &Layout) -> [Place; 2] {
        let observations = layout.source.observations.of_critic().len();
        [inputs.fields(0..observations), inputs.fields(observations..inputs.field_count())]
    }

    /// Normalises what was drawn, and finds the policy's mean action in the later state.
    fn look(&self, memory: &Memory, layout: &Layout, drawn: Drawn) -> Result<Keyed<Sweep>, PlanError> {
        let normalise = Stage::routine(memory, |io, _| {
            let Layout { normaliser, source, .. } = layout;
            let [step_observation, step_action] = Self::split(self.step_inputs, layout);
            let [trial_observation, _] = Self::split(self.trial_inputs, layout);
            let first = io.load_all(drawn.first.observation);
            let last = io.load_all(drawn.last_observation);
            let action = action_inputs(layout, &io.load_all(drawn.first.action));
            io.store_all(step_action, &action);
            normaliser.store_normalised(io, step_observation, &first, source.observations.of_critic());
            normaliser.store_normalised(io, trial_observation, &last, source.observations.of_critic());
            normaliser.store_normalised(io, self.policy_inputs, &last, source.observations.of_policy());
        })?;
        let policy = Forward {
            network: layout.actor.clone(),
            inputs: self.policy_inputs,
            outputs: self.mean_action,
            only_if: None,
        };
        Sweep::new(memory, Span::lanes(self.samples), vec![normalise, Stage::Forward(policy)])
    }

    /// Draws the fresh actions. Mirroring them takes the noise of their own mean out of the actor's gradient.
    fn try_actions(&self, memory: &Memory, layout: &Layout) -> Result<Keyed<Sweep>, PlanError> {
        let pairs = self.values.actions / 2;
        Sweep::of(memory, Span { lanes: self.samples, steps: pairs }, |io, position| {
            let mut random = layout.seed.random(io, position);
            let means = io.load_all(self.mean_action);
            let log_stds = layout.load_log_std(io);
            let offsets: Vec<Expr> = log_stds.iter().map(|log_std| log_std.exp() * random.normal()).collect();
            for (sign, later) in [(1.0, 0), (-1.0, pairs)] {
                let action: Vec<Expr> =
                    means.iter().zip(&offsets).map(|(&mean, &offset)| mean + offset * sign).collect();
                io.store(self.log_prob.later(later), log_prob(&action, &means, &log_stds));
                io.store_all(self.action.later(later), &action);
            }
        })
    }

    fn value_actions(&self, memory: &Memory, layout: &Layout) -> Result<Keyed<Sweep>, PlanError> {
        let mut stages = vec![Stage::routine(memory, |io, _| {
            let [_, trial_action] = Self::split(self.trial_inputs, layout);
            let inputs = action_inputs(layout, &io.load_all(self.action));
            io.store_all(trial_action, &inputs);
        })?];
        for (network, outputs) in self.slow_copies.iter().cloned().zip(self.trial_values) {
            stages.push(Stage::Forward(Forward { network, inputs: self.trial_inputs, outputs, only_if: None }));
        }
        stages.push(Stage::routine(memory, |io, _| {
            let [first, second] = self.trial_values.map(|place| io.load(place));
            let doubt = (first - second).abs() * self.values.pessimism;
            io.store(self.value, (first + second - doubt) * 0.5);
        })?);
        Sweep::new(memory, Span { lanes: self.samples, steps: self.values.actions }, stages)
    }

    /// Gives each fresh action its advantage, and each sample its target.
    fn estimate(&self, memory: &Memory, layout: &Layout, drawn: Drawn) -> Result<Work, PlanError> {
        let actions = self.values.actions;
        let terms = |io: &mut Io| {
            let values: Vec<Expr> = (0..actions).map(|action| io.load(self.value.at(action))).collect();
            let state_value = sum(values.iter().copied()) / actions as f64;
            for (action, &value) in values.iter().enumerate() {
                io.store(self.weighed.advantage.at(action), value - state_value);
            }
            let returns = layout.normaliser.load_moments(io, layout.normaliser.returns());
            let target = returns.scaled(io.load(drawn.reward)) + io.load(drawn.discount) * state_value;
            io.store(self.target, target);
            vec![target, target.square()]
        };
        let store_means = |io: &mut Io, sums: Vec<Expr>| {
            io.store_all(self.target_moments, &[sums[0] / self.samples as f64, sums[1] / self.samples as f64]);
        };
        Ok(Fold::once(memory, Span::lanes(self.samples), terms, store_means)?.into())
    }

    /// The mean loss of one state's fresh actions. The critics cannot tell apart the actions that the task clips, so
    /// only a penalty brings back a mean that has left the range.
    fn actor_loss(
        &self,
        io: &mut Io,
        layout: &Layout,
        algorithm: &dyn Objectives,
        means: &[Expr],
        is_last_epoch: Expr,
    ) -> Loss {
        let log_stds = layout.load_log_std(io);
        let mut losses = Vec::new();
        let mut kls = Vec::new();
        for action in 0..self.values.actions {
            let sample = ActorSample {
                log_prob: log_prob(&io.load_all(self.action.at(action)), means, &log_stds),
                old_log_prob: io.load(self.log_prob.at(action)),
                coefficient: io.load(self.weighed.coefficient.at(action)),
            };
            losses.push(algorithm.actor_loss(io, sample));
            kls.push(sample.kl());
        }
        let [loss, kl] = [losses, kls].map(|terms| sum(terms) / self.values.actions as f64);
        let excess = |(&mean, &bounds): (&Expr, _)| {
            let [low, high] = ActionScale::of(bounds).policy_range();
            (mean - mean.clip(low, high).detach()).square()
        };
        let penalty = sum(means.iter().zip(&layout.source.action_bounds).map(excess)) * EXCESS_PENALTY;
        let mut derivatives = gradient(loss + penalty, means);
        derivatives.extend(log_stds.iter().map(|_| Expr::from(0.0)));
        Loss { derivatives, statistics: actor_statistics(layout, loss, kl, false.into(), is_last_epoch) }
    }

    /// Moves the slow copies as far as they would have followed over the iteration's minibatches.
    fn follow(&self, memory: &Memory, settings: &Settings) -> Result<Keyed<Sweep>, PlanError> {
        let share = 1.0 - (1.0 - self.values.follow).powf((settings.epochs * settings.minibatches) as f64);
        Sweep::of(memory, Span::lanes(self.critics[0].padded_size()), |io, _| {
            for (critic, slow) in self.critics.iter().zip(&self.slow_copies) {
                let distance = io.load(critic.parameters) - io.load(slow.parameters);
                io.add(slow.parameters, distance * share);
            }
        })
    }

    /// Lowers the policy's deviations.
    fn narrow(&self, memory: &Memory, layout: &Layout) -> Result<Keyed<Sweep>, PlanError> {
        Sweep::of(memory, Span::lanes(1), |io, _| {
            for place in layout.actor.extra_parameters() {
                let log_std = io.load(place);
                io.store(place, (log_std - self.values.narrowing).max(log_std.min(self.values.final_log_std)));
            }
        })
    }

    fn reporter(&self, layout: &Layout) -> impl FnOnce(&mut ReportBuilder) + use<> {
        let Self { value, target_moments, .. } = *self;
        let unscaled = layout.unscaling();
        move |report| {
            report.curve("train/mean_value", move |io| {
                let value = io.load(value);
                unscaled(io, value)
            });
            report.decode(move |contents, metrics| {
                let [mean, square] = [0, 1].map(|field| contents.value(target_moments.field(field)));
                metrics.explain(square - mean * mean, 2.0 * metrics.critic_loss);
            });
        }
    }
}
