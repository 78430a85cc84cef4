//! Collecting a batch: policy, sampling, physics and resets in one sweep.

use fdual_envs::{Episode, Task, Transition};
use fdual_model::log_prob;
use fdual_runtime::{Forward, Io, Keyed, Memory, PlanError, Position, Span, Stage, Sweep};
use fdual_scalar::{Expr, Mask, Scalar};

use super::layout::{Feed, Layout};
use crate::episodes::act;
use crate::settings::{Criterion, Settings};
use crate::source::Source;

/// Most environments start part of the way to their time limit, so that they do not all reset together.
pub(super) fn start_episodes(memory: &Memory, task: &dyn Task, layout: &Layout) -> Result<Keyed<Sweep>, PlanError> {
    let Feed::Simulated(episodes) = layout.feed else { unreachable!("a task has episodes") };
    Sweep::of(memory, Span::lanes(layout.envs), |io, position| {
        let mut random = layout.seed.random(io, position);
        let mut episode = Episode::start(task, &mut random);
        let limit = f64::from(task.max_episode_steps());
        let is_whole = io.load(layout.accounts.unstaggered);
        episode.elapsed = Mask(is_whole).select(0.0, random.uniform(0.0, limit).floor().min(limit - 1.0));
        episodes.store(io, &episode);
        io.store(layout.accounts.whole, is_whole);
    })
}

/// Normalises the first observations anew, since the normaliser has changed after the last rollout, and clears the sums.
pub(super) fn begin(memory: &Memory, source: Source, layout: &Layout) -> Result<Keyed<Sweep>, PlanError> {
    Sweep::of(memory, Span::lanes(layout.envs), |io, _| {
        let observations = match layout.feed {
            Feed::Simulated(episodes) => episodes.load(io).observations(source.task().expect("episodes have a task")),
            Feed::Recorded(recording) => io.load_all(recording.observation),
        };
        store_inputs(io, layout, &observations, 0);
        layout.normaliser.clear_sums(io);
        layout.accounts.begin_rollout(io);
    })
}

pub(super) fn rollout(
    memory: &Memory,
    source: Source,
    settings: &Settings,
    layout: &Layout,
) -> Result<Keyed<Sweep>, PlanError> {
    let batch = &layout.batch;
    let policy = Stage::Forward(Forward {
        network: layout.actor.clone(),
        inputs: batch.policy_inputs,
        outputs: layout.mean_actions,
        only_if: None,
    });
    let step = Stage::routine(memory, |io, position| {
        let taken = take_step(io, source, layout, position);
        record(io, settings.criterion, layout, &taken);
    })?;
    let bootstrap = Stage::Forward(Forward {
        network: layout.critic.clone(),
        inputs: batch.final_inputs,
        outputs: batch.final_value,
        only_if: Some(batch.truncated),
    });
    Sweep::new(memory, Span { lanes: settings.envs, steps: settings.steps }, vec![policy, step, bootstrap])
}

/// One environment's step.
struct TakenStep {
    /// The sampled action, in the policy's units.
    action: Vec<Expr>,
    transition: Transition,
    /// The row of observations to act on next.
    observations: Vec<Expr>,
}

/// Samples an action and takes it, or reads that from the recording.
fn take_step(io: &mut Io, source: Source, layout: &Layout, position: Position) -> TakenStep {
    let episodes = match layout.feed {
        Feed::Simulated(episodes) => episodes,
        Feed::Recorded(recording) => {
            return TakenStep {
                action: io.load_all(recording.action),
                transition: recording.load_transition(io),
                observations: io.load_all(recording.observation.later(1)),
            };
        }
    };
    let task = source.task().expect("episodes have a task");
    let mut random = layout.seed.random(io, position);
    let means = io.load_all(layout.mean_actions);
    let log_stds = layout.load_log_std(io);
    let sample = |(mean, log_std): (Expr, Expr)| mean + log_std.exp() * random.normal();
    let action: Vec<Expr> = means.into_iter().zip(log_stds).map(sample).collect();
    let mut episode = episodes.load(io);
    let transition = act(task, &mut episode, &action, &mut random);
    episodes.store(io, &episode);
    TakenStep { action, transition, observations: episode.observations(task) }
}

/// Enters a step into the batch, the accounts and the normaliser's sums.
fn record(io: &mut Io, criterion: Criterion, layout: &Layout, taken: &TakenStep) {
    let TakenStep { action, transition, observations } = taken;
    let batch = &layout.batch;
    // The fit takes ln π from the stored action by this same formula, so its first ratio is exactly 1.
    let log_prob = log_prob(action, &io.load_all(layout.mean_actions), &layout.load_log_std(io));
    io.store(batch.log_prob, log_prob);
    io.store_all(batch.action, action);
    store_inputs(io, layout, observations, 1);

    // Under the average-reward criterion, a termination is a transition to the next start.
    let (successor, terminated) = match criterion {
        Criterion::Discounted => (transition.final_observation.clone(), transition.terminated),
        Criterion::AverageReward => {
            (transition.terminated.choose(observations, &transition.final_observation), false.into())
        }
    };
    layout.normaliser.store_normalised(io, batch.final_inputs, &successor, layout.source.observations.of_critic());
    io.store(batch.reward, transition.reward);
    io.store(batch.terminated, terminated.0);
    io.store(batch.truncated, transition.truncated.0);

    let discount = io.load(layout.scalars.discount);
    let discounted_return = layout.accounts.enter(io, transition, discount);
    layout.normaliser.add_step(io, observations, discounted_return);
}

/// Stores both networks' inputs for the step that is so many later.
fn store_inputs(io: &mut Io, layout: &Layout, observations: &[Expr], later: usize) {
    let Layout { normaliser, batch, source, .. } = layout;
    normaliser.store_normalised(io, batch.policy_inputs.later(later), observations, source.observations.of_policy());
    if source.observations.critic.is_some() {
        normaliser.store_normalised(
            io,
            batch.critic_inputs.later(later),
            observations,
            source.observations.of_critic(),
        );
    }
}
