//! Collecting a batch: policy, sampling, physics and resets in one sweep.

use fdual_envs::Transition;
use fdual_model::log_prob;
use fdual_runtime::{Forward, Io, Keyed, Memory, PlanError, Span, Stage, Sweep};
use fdual_scalar::{Expr, Mask, Scalar};

use super::layout::{Batch, Feed, Layout};
use super::stepping::{Order, Stepped, Stepper};
use crate::settings::{Criterion, Settings};
use crate::source::Source;

/// Most environments start part of the way to their time limit, so that they do not all reset together.
pub(super) fn start_episodes(memory: &Memory, stepper: &Stepper, layout: &Layout) -> Result<Keyed<Sweep>, PlanError> {
    let Feed::Simulated(episodes) = layout.feed else { unreachable!("a task has episodes") };
    stepper.start(memory, layout.envs, layout.seed, |io, mut episode, mut random| {
        let limit = f64::from(stepper.task.max_episode_steps());
        let is_whole = io.load(layout.accounts.unstaggered);
        episode.elapsed = Mask(is_whole).select(0.0, random.uniform(0.0, limit).floor().min(limit - 1.0));
        episodes.store(io, &episode);
        io.store(layout.accounts.whole, is_whole);
    })
}

/// Normalises the first observations anew, since the normaliser has changed after the last rollout, and clears the
/// sums.
pub(super) fn begin(
    memory: &Memory,
    source: Source,
    settings: &Settings,
    layout: &Layout,
) -> Result<Keyed<Sweep>, PlanError> {
    Sweep::of(memory, Span::lanes(layout.envs), |io, _| {
        let observations = match layout.feed {
            Feed::Simulated(episodes) => episodes.load(io).observations(source.task().expect("episodes have a task")),
            Feed::Recorded(recording) => io.load_all(recording.observation),
        };
        store_inputs(io, layout, &layout.batch.newest(settings), &observations, 0);
        layout.normaliser.clear_sums(io);
        layout.accounts.begin_rollout(io);
    })
}

pub(super) fn rollout(
    memory: &Memory,
    stepper: Option<&Stepper>,
    settings: &Settings,
    layout: &Layout,
) -> Result<Keyed<Sweep>, PlanError> {
    let batch = &layout.batch.newest(settings);
    let policy = Stage::Forward(Forward {
        network: layout.actor.clone(),
        inputs: batch.policy_inputs,
        outputs: layout.mean_actions,
        only_if: None,
    });
    let mut parts = step(memory, stepper, layout, |io, taken| record(io, settings.criterion, layout, batch, &taken))?;
    let bootstrap = Stage::Forward(Forward {
        network: layout.critic.clone(),
        inputs: batch.final_inputs,
        outputs: batch.final_value,
        only_if: Some(batch.truncated),
    });
    parts[0].insert(0, policy);
    // Steps that are kept get their values later, from the critic of each iteration that uses them.
    if settings.keep == 1 && layout.buffer.is_none() {
        parts.last_mut().expect("a step has a part").push(bootstrap);
    }
    Sweep::in_parts(memory, Span { lanes: settings.envs, steps: settings.steps }, parts)
}

/// One environment's step.
struct TakenStep {
    /// The sampled action, in the policy's units.
    action: Vec<Expr>,
    transition: Transition,
    /// The row of observations to act on next.
    observations: Vec<Expr>,
}

/// The stages that sample an action and take it, or read that from the recording, and then `record` it.
fn step(
    memory: &Memory,
    stepper: Option<&Stepper>,
    layout: &Layout,
    record: impl FnOnce(&mut Io, TakenStep),
) -> Result<Vec<Vec<Stage>>, PlanError> {
    let episodes = match layout.feed {
        Feed::Simulated(episodes) => episodes,
        Feed::Recorded(recording) => {
            let stage = Stage::routine(memory, |io, _| {
                let action = io.load_all(recording.action);
                let transition = recording.load_transition(io);
                let observations = io.load_all(recording.observation.later(1));
                record(io, TakenStep { action, transition, observations });
            })?;
            return Ok(vec![vec![stage]]);
        }
    };
    let stepper = stepper.expect("episodes have a task");
    let order = |io: &mut Io, position| {
        let mut random = layout.seed.random(io, position);
        let means = io.load_all(layout.mean_actions);
        let log_stds = layout.load_log_std(io);
        let sample = |(mean, log_std): (Expr, Expr)| mean + log_std.exp() * random.normal();
        let action: Vec<Expr> = means.into_iter().zip(log_stds).map(sample).collect();
        Order::new(episodes.load(io), action, &mut random, true.into())
    };
    stepper.parts(memory, order, |io, action, Stepped { episode, transition }| {
        episodes.store(io, &episode);
        record(io, TakenStep { action, transition, observations: episode.observations(stepper.task) });
    })
}

/// Enters a step into the batch, the accounts and the normaliser's sums.
fn record(io: &mut Io, criterion: Criterion, layout: &Layout, batch: &Batch, taken: &TakenStep) {
    let TakenStep { action, transition, observations } = taken;
    // The fit takes ln π from the stored action by this same formula, so its first ratio is exactly 1.
    let log_prob = log_prob(action, &io.load_all(layout.mean_actions), &layout.load_log_std(io));
    io.store(batch.log_prob, log_prob);
    io.store_all(batch.action, action);
    store_inputs(io, layout, batch, observations, 1);

    // Under the average-reward criterion, a termination is a transition to the next start.
    let (successor, terminated) = match criterion {
        Criterion::Discounted => (transition.final_observation.clone(), transition.terminated),
        Criterion::AverageReward => {
            (transition.terminated.choose(observations, &transition.final_observation), false.into())
        }
    };
    layout.normaliser.store_normalised(io, batch.final_inputs, &successor, layout.source.observations.of_critic());
    let shaped_reward = layout.shaping.reward(transition);
    io.store(batch.reward, shaped_reward);
    io.store(batch.terminated, terminated.0);
    io.store(batch.truncated, transition.truncated.0);
    if let Some(buffer) = &layout.buffer {
        buffer.stage_step(io, action, shaped_reward, transition);
    }

    let discount = io.load(layout.scalars.discount);
    let discounted_return = layout.accounts.enter(io, transition, shaped_reward, discount);
    layout.normaliser.add_step(io, observations, discounted_return);
}

/// Stores both networks' inputs for the step that is so many later.
fn store_inputs(io: &mut Io, layout: &Layout, batch: &Batch, observations: &[Expr], later: usize) {
    let Layout { normaliser, source, .. } = layout;
    if let Some(buffer) = &layout.buffer {
        buffer.stage_observation(io, observations, later);
    }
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
