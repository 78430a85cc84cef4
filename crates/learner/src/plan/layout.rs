//! The buffers that the parts of a plan share. Those that are saved have the names of a checkpoint's tensors.

use fdual_model::{Architecture, Nonlinearity, USUAL_FLOOR};
use fdual_objectives::{Gae, Step};
use fdual_runtime::{Executor, Io, Keyed, LayerFunction, Lifetime, Memory, Network, Place, Shape};
use fdual_scalar::{Expr, Mask};

use super::accounts::Accounts;
use super::buffer::Buffer;
use super::normaliser::NormaliserPlaces;
use super::shaping::Shaping;
use crate::episodes::{Episodes, Seed};
use crate::recording::RecordingPlaces;
use crate::settings::{Criterion, CriticForm, Settings};
use crate::source::SourceShape;

pub(crate) struct Layout {
    pub source: SourceShape,
    pub envs: usize,
    criterion: Criterion,
    pub seed: Seed,
    pub scalars: Scalars,
    /// The policy's mean. Its extra parameters are the policy's `log_std`.
    pub actor: Keyed<Network>,
    /// The value network, or the first of the two action-value networks.
    pub critic: Keyed<Network>,
    pub normaliser: NormaliserPlaces,
    pub feed: Feed,
    pub accounts: Accounts,
    pub shaping: Shaping,
    /// The factor by which the learning rate has been adapted so far, where it is adapted.
    pub rate_adaptation: Option<Place>,
    pub mean_actions: Place,
    pub batch: Batch,
    /// The past steps that action values are learnt from.
    pub buffer: Option<Buffer>,
}

/// What a rollout takes its steps from.
#[derive(Clone, Copy)]
#[expect(clippy::large_enum_variant, reason = "a learner has one")]
pub(crate) enum Feed {
    Simulated(Episodes),
    Recorded(RecordingPlaces),
}

/// The settings that kernels load from an agent's memory, so that agents which share launches may differ in them.
#[derive(Clone, Copy)]
pub(crate) struct Scalars {
    pub discount: Place,
    pub trace_decay: Place,
    /// ε or η, or PPO's clip range.
    pub step_limit: Place,
    pub entropy_bonus: Place,
    pub max_gradient_norm: Place,
    pub rate_factor: Place,
    /// See [`ActionValues::actor_rate`](crate::ActionValues::actor_rate).
    pub actor_rate: Place,
    pub target_kl: Place,
}

/// The samples of the window, as `[steps][envs]` with the oldest first, and what is known of them all.
#[derive(Clone, Copy)]
pub(crate) struct Batch {
    /// The policy's normalised observation. It and the next four are fields of one row, so that the fit fetches a
    /// sample from one place. The rows have one step more than the batch, as do `critic_inputs`, `value` and
    /// `advantage`.
    pub policy_inputs: Place,
    /// The sampled action, unclipped and in the policy's units.
    pub action: Place,
    pub log_prob: Place,
    /// What the algorithm makes of the sample's advantage, such as its weight.
    pub coefficient: Place,
    pub target: Place,
    /// The critic's normalised observation. Unless it has its own, these are the `policy_inputs`.
    pub critic_inputs: Place,
    /// The critic's normalised observation of what a step led to. Only a residual critic, or a window of several
    /// batches, keeps those of every step.
    pub final_inputs: Place,
    pub reward: Place,
    pub terminated: Place,
    pub truncated: Place,
    pub value: Place,
    /// The value of what a step led to, where the step was truncated.
    pub final_value: Place,
    /// Each sample's advantage. It has one step more than the batch, which stays zero.
    pub advantage: Place,
    /// The mean reward of a step, in units of the scaled reward. It stays zero under the discounted criterion.
    pub gain: Place,
}

impl Scalars {
    fn new(memory: &mut Memory) -> Self {
        let mut given = |name| memory.declare(name, Shape::ONE, Lifetime::Given);
        Self {
            discount: given("discount"),
            trace_decay: given("trace_decay"),
            step_limit: given("step_limit"),
            entropy_bonus: given("entropy_bonus"),
            max_gradient_norm: given("max_gradient_norm"),
            rate_factor: given("rate_factor"),
            actor_rate: given("actor_rate"),
            target_kl: given("target_kl"),
        }
    }

    pub fn write(&self, executor: &mut Executor, agent: usize, settings: &Settings) {
        let mut write = |place, value: f64| executor.write(agent, place, &[value as f32]);
        write(self.discount, settings.gae.discount);
        write(self.trace_decay, settings.gae.trace_decay);
        write(self.step_limit, settings.algorithm.step_limit());
        write(self.entropy_bonus, settings.entropy_bonus);
        write(self.max_gradient_norm, settings.max_gradient_norm);
        write(self.rate_factor, settings.rate_factor);
        write(self.actor_rate, settings.action_values().map_or(1.0, |values| values.actor_rate));
        write(self.target_kl, settings.target_kl.unwrap_or_default());
    }
}

/// Declares padded rows of so many inputs for a network, and returns the fields of the inputs. `axes` gives a row its
/// lanes and steps.
pub(crate) fn declare_inputs(memory: &mut Memory, name: &str, inputs: usize, axes: impl Fn(Shape) -> Shape) -> Place {
    memory.declare(name, axes(Shape::row(Network::padded_inputs(inputs))), Lifetime::Scratch).fields(0..inputs)
}

impl Batch {
    fn new(memory: &mut Memory, settings: &Settings, source: &SourceShape) -> Self {
        let observations = source.observations;
        let for_envs = |shape: Shape| shape.for_lanes(settings.envs);
        let for_samples = |shape: Shape| for_envs(shape).for_steps(settings.window_steps());
        let with_next_step = |shape: Shape| for_envs(shape).for_steps(settings.window_steps() + 1);
        let of_steps = if settings.keep > 1 { Lifetime::Saved } else { Lifetime::Scratch };
        let declare_inputs = |memory: &mut Memory, name, inputs, axes: &dyn Fn(Shape) -> Shape| {
            memory.declare(name, axes(Shape::row(Network::padded_inputs(inputs))), of_steps).fields(0..inputs)
        };

        let first_action = Network::padded_inputs(observations.policy);
        let first_number = first_action + source.action_bounds.len();
        let row = Shape::row(Network::padded_inputs(first_number + 3));
        let rows = memory.declare("batch.rows", with_next_step(row), of_steps);
        let policy_inputs = rows.fields(observations.of_policy());
        let critic_inputs = match observations.critic {
            Some(inputs) => declare_inputs(memory, "batch.critic_inputs", inputs, &with_next_step),
            None => policy_inputs,
        };
        let keeps_finals = settings.critic == CriticForm::Residual || settings.keep > 1;
        let final_axes = |row| if keeps_finals { for_samples(row) } else { for_envs(row) };
        let final_inputs = declare_inputs(memory, "batch.final_inputs", critic_inputs.field_count(), &final_axes);
        let [reward, terminated, truncated] = ["batch.reward", "batch.terminated", "batch.truncated"]
            .map(|name| memory.declare(name, for_samples(Shape::ONE), of_steps));
        let mut declare = |name, shape| memory.declare(format!("batch.{name}"), shape, Lifetime::Scratch);
        Self {
            policy_inputs,
            action: rows.fields(first_action..first_number),
            log_prob: rows.field(first_number),
            coefficient: rows.field(first_number + 1),
            target: rows.field(first_number + 2),
            critic_inputs,
            final_inputs,
            reward,
            terminated,
            truncated,
            value: declare("value", with_next_step(Shape::ONE)),
            final_value: declare("final_value", for_samples(Shape::ONE)),
            advantage: declare("advantage", with_next_step(Shape::ONE)),
            gain: declare("gain", Shape::ONE),
        }
    }

    /// The batch that a rollout fills, which is the last of the window.
    pub fn newest(&self, settings: &Settings) -> Self {
        let older_steps = settings.window_steps() - settings.steps;
        let newest = |place: Place| place.later(older_steps);
        Self {
            policy_inputs: newest(self.policy_inputs),
            action: newest(self.action),
            log_prob: newest(self.log_prob),
            critic_inputs: newest(self.critic_inputs),
            final_inputs: newest(self.final_inputs),
            reward: newest(self.reward),
            terminated: newest(self.terminated),
            truncated: newest(self.truncated),
            ..*self
        }
    }
}

/// What the runtime is to do between the layers of a network that the model describes.
pub(crate) fn layer_function(Nonlinearity { activation, normalise }: Nonlinearity) -> LayerFunction {
    LayerFunction::new(activation, normalise.then_some(Nonlinearity::EPSILON))
}

impl SourceShape {
    pub fn actor_architecture(&self, settings: &Settings) -> Architecture {
        settings.actor_architecture(self.observations.policy, self.action_bounds.len())
    }

    /// An action-value network takes the action after the observation.
    pub fn critic_architecture(&self, settings: &Settings) -> Architecture {
        let actions = settings.action_values().map_or(0, |_| self.action_bounds.len());
        settings.critic_architecture(self.observations.of_critic().len() + actions)
    }
}

impl Layout {
    pub fn new(memory: &mut Memory, source: SourceShape, settings: &Settings, shaping: Shaping) -> Self {
        let envs = settings.envs;
        let actions = source.action_bounds.len();
        let observations = source.observations.total();
        let mut network = |name, architecture: Architecture, extras| {
            Network::new(memory, name, &architecture.widths, extras, layer_function(architecture.nonlinearity))
        };
        Self {
            envs,
            criterion: settings.criterion,
            actor: network("actor", source.actor_architecture(settings), actions),
            critic: network("critic", source.critic_architecture(settings), 0),
            normaliser: NormaliserPlaces::new(memory, observations, envs),
            feed: match &source.task {
                Some(task) => Feed::Simulated(Episodes::new(memory, "envs.state", task, envs, Lifetime::Saved)),
                None => Feed::Recorded(RecordingPlaces::new(memory, settings.steps, envs, observations, actions)),
            },
            accounts: Accounts::new(memory, envs, source.task.as_ref().map_or(&[], |task| &task.terms)),
            rate_adaptation: settings.target_kl.map(|_| memory.declare("rate_adaptation", Shape::ONE, Lifetime::Saved)),
            shaping,
            seed: Seed::new(memory),
            scalars: Scalars::new(memory),
            mean_actions: memory.declare("mean_actions", Shape::row(actions).for_lanes(envs), Lifetime::Scratch),
            batch: Batch::new(memory, settings, &source),
            buffer: settings.action_values().map(|values| Buffer::new(memory, values.buffer, settings, &source)),
            source,
        }
    }

    /// The saved buffers that a checkpoint may lack, each with the value that then fills it.
    pub fn optional_buffers(&self) -> Vec<(Place, f32)> {
        let mut optional =
            vec![(self.normaliser.floor, USUAL_FLOOR as f32), (self.accounts.earned.running.settled, 0.0)];
        optional.extend(self.rate_adaptation.map(|place| (place, 1.0)));
        // A term's sums are unknown until whole episodes have been played, and an unknown mean is not logged.
        for term in &self.accounts.terms {
            optional.extend([term.running.settled, term.running.recent, term.last].map(|place| (place, f32::NAN)));
        }
        optional
    }

    /// Where the host tells whether a batch continues the one before. Those of a task always do.
    pub fn is_continuing(&self) -> Option<Place> {
        if let Feed::Recorded(recording) = self.feed { Some(recording.is_continuing) } else { None }
    }

    /// A value in the task's units, from one in those of the scaled reward.
    pub fn unscaling(&self) -> impl Fn(&mut Io, Expr) -> Expr + Copy + use<> {
        let normaliser = self.normaliser;
        move |io, scaled| scaled / normaliser.load_moments(io, normaliser.returns()).scaled(1.0.into())
    }

    pub fn load_log_std(&self, io: &mut Io) -> Vec<Expr> {
        self.actor.extra_parameters().map(|place| io.load(place)).collect()
    }

    /// The estimator of advantages. Under the average-reward criterion it does not discount.
    pub fn load_estimator(&self, io: &mut Io) -> Gae<Expr> {
        let discount = match self.criterion {
            Criterion::Discounted => io.load(self.scalars.discount),
            Criterion::AverageReward => 1.0.into(),
        };
        Gae { discount, trace_decay: io.load(self.scalars.trace_decay) }
    }

    /// A step of the batch, with its reward scaled. `at` finds the step in each buffer.
    pub fn load_step(&self, io: &mut Io, at: impl Fn(Place) -> Place) -> Step<Expr> {
        let batch = &self.batch;
        let truncated = io.load(at(batch.truncated));
        let reward = io.load(at(batch.reward));
        let following_value = io.load(at(batch.value.later(1)));
        Step {
            reward: self.normaliser.load_moments(io, self.normaliser.returns()).scaled(reward),
            value: io.load(at(batch.value)),
            next_value: Mask(truncated).select(io.load(at(batch.final_value)), following_value),
            terminated: io.load(at(batch.terminated)),
            truncated,
        }
    }

    /// A step of the batch whose scaled reward has had the gain taken off.
    pub fn load_relative_step(&self, io: &mut Io, at: impl Fn(Place) -> Place) -> Step<Expr> {
        let step = self.load_step(io, at);
        Step { reward: step.reward - io.load(self.batch.gain), ..step }
    }
}
