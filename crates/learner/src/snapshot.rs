//! Agents out of a learner and back into one, in forms that do not depend on the layout of its memory.

use std::ops::Range;

use burn::tensor::Device;
use fdual_model::{Actor, Architecture, Critic, GaussianPolicy, Mlp, Moments, Normaliser, TensorFile, ValueNetwork};
use fdual_runtime::{Contents, Lifetime};

use crate::controller::Controller;
use crate::error::LearnerError;
use crate::learner::Learner;
use crate::plan::{Layout, action_moments};

fn check_architecture(what: &'static str, saved: &Mlp, expected: Architecture) -> Result<(), LearnerError> {
    let found = saved.architecture();
    if found == expected { Ok(()) } else { Err(LearnerError::Shape { what, found, expected }) }
}

impl Learner {
    /// Each agent's networks and normalisers, as Burn modules on `device`.
    pub fn agents(&mut self, device: &Device) -> Result<Vec<(Actor, Critic)>, LearnerError> {
        let layout = &self.layout;
        let places = [&[layout.actor.parameters, layout.critic.parameters][..], &layout.normaliser.saved()].concat();
        let all = self.executor.read(&places).wait()?;
        Ok(all.iter().map(|contents| (self.actor(contents, device), self.critic(contents, device))).collect())
    }

    /// An agent's policy, to act with on the host.
    pub fn controller(&mut self, agent: usize) -> Result<Controller, LearnerError> {
        let Layout { actor, normaliser, source, .. } = &self.layout;
        let places = [&[actor.parameters][..], &normaliser.saved()].concat();
        let contents = self.executor.read(&places).wait()?.swap_remove(agent);
        Ok(Controller::of_parts(
            source.actor_architecture(&self.settings),
            &contents.values(actor.parameters),
            &self.normaliser(&contents, source.observations.of_policy()),
            &source.action_bounds,
        ))
    }

    fn actor(&self, contents: &Contents, device: &Device) -> Actor {
        let source = &self.layout.source;
        let parameters = contents.values(self.layout.actor.parameters);
        Actor {
            policy: GaussianPolicy::from_parameters(&source.actor_architecture(&self.settings), &parameters, device),
            normaliser: self.normaliser(contents, source.observations.of_policy()),
            action_bounds: source.action_bounds.clone(),
        }
    }

    fn critic(&self, contents: &Contents, device: &Device) -> Critic {
        let source = &self.layout.source;
        let parameters = contents.values(self.layout.critic.parameters);
        let network = Mlp::from_parameters(&source.critic_architecture(&self.settings), &mut &parameters[..], device);
        let returns = self.layout.normaliser.returns();
        let mut normaliser = self.normaliser(contents, source.observations.of_critic());
        if self.plan.action_values.is_some() {
            normaliser.moments.extend(source.action_bounds.iter().copied().map(action_moments));
        }
        Critic { value: ValueNetwork { network }, normaliser, returns: self.normaliser(contents, returns..returns + 1) }
    }

    fn normaliser(&self, contents: &Contents, quantities: Range<usize>) -> Normaliser {
        let places = &self.layout.normaliser;
        let count = contents.value(places.batches.at(quantities.start)) * self.settings.batch() as f64;
        let moments = quantities.map(|quantity| Moments {
            mean: contents.value(places.mean.at(quantity)),
            variance: contents.value(places.variance.at(quantity)),
            floor: contents.value(places.floor.at(quantity)),
        });
        Normaliser { moments: moments.collect(), count }
    }

    /// Replaces an agent's policy and the normaliser of its observations.
    pub fn set_actor(&mut self, agent: usize, actor: &Actor) -> Result<(), LearnerError> {
        check_architecture("policy", &actor.policy.mean, self.layout.source.actor_architecture(&self.settings))?;
        self.executor.write(agent, self.layout.actor.parameters, &actor.policy.to_parameters());
        self.set_moments(agent, 0, &actor.normaliser)
    }

    /// Replaces an agent's value network, the scale of its rewards, and the normaliser of the critic's own observations
    /// if it has any. Of two action-value networks it replaces the first. A network that values actions cannot stand
    /// for one that values states, nor the other way round, and then only the scales are replaced.
    pub fn set_critic(&mut self, agent: usize, critic: &Critic) -> Result<(), LearnerError> {
        let network = &critic.value.network;
        let observations = self.layout.source.observations;
        let seen = observations.of_critic().len();
        let slow_copy = self.plan.action_values.as_ref().map(|places| places.slow_copies[0].parameters);
        let inputs_of_other_kind =
            if slow_copy.is_some() { seen } else { seen + self.layout.source.action_bounds.len() };
        if network.widths()[0] != inputs_of_other_kind {
            check_architecture("value network", network, self.layout.source.critic_architecture(&self.settings))?;
            for place in slow_copy.into_iter().chain([self.layout.critic.parameters]) {
                self.executor.write(agent, place, &network.to_parameters());
            }
        }
        if observations.critic.is_some() {
            let of_observations =
                Normaliser { moments: critic.normaliser.moments[..seen].to_vec(), ..critic.normaliser };
            self.set_moments(agent, observations.of_critic().start, &of_observations)?;
        }
        self.set_moments(agent, self.layout.normaliser.returns(), &critic.returns)
    }

    /// Replaces the moments of the quantities from `first` on.
    fn set_moments(&mut self, agent: usize, first: usize, normaliser: &Normaliser) -> Result<(), LearnerError> {
        let places = self.layout.normaliser;
        let contents = self.executor.read(&places.saved()).wait()?.swap_remove(agent);
        let batches = normaliser.count / self.settings.batch() as f64;
        let mut replace = |place, field: &dyn Fn(&Moments<f64>) -> f64| {
            let mut values = contents.values(place);
            values[first..].iter_mut().zip(&normaliser.moments).for_each(|(value, own)| *value = field(own) as f32);
            self.executor.write(agent, place, &values);
        };
        replace(places.mean, &|moments| moments.mean);
        replace(places.variance, &|moments| moments.variance);
        replace(places.floor, &|moments| moments.floor);
        replace(places.batches, &|_| batches);
        Ok(())
    }

    /// Each agent's saved buffers, which with the number of iterations are all that [`Learner::restore`] needs. It
    /// fails if any agent is not finite.
    pub fn snapshots(&mut self) -> Result<Vec<TensorFile>, LearnerError> {
        self.snapshots_of_each()?.into_iter().collect()
    }

    /// Each agent's saved buffers, or its own error if it is not finite.
    pub fn snapshots_of_each(&mut self) -> Result<Vec<Result<TensorFile, LearnerError>>, LearnerError> {
        let saved = self.executor.memory().buffers(Lifetime::Saved);
        let rings = self.layout.buffer.map(|buffer| buffer.rings.whole);
        let snapshot = |contents: Contents| {
            let mut file = TensorFile::default();
            for &place in &saved {
                let name = contents.name(place);
                let mut values = contents.values(place);
                // The rows that have not been written yet are left out.
                if Some(place) == rings {
                    values.truncate(values.iter().rposition(|value| value.to_bits() != 0).map_or(0, |last| last + 1));
                }
                // An environment that has blown up is about to be reset, and harms no other.
                if !name.starts_with("envs.") && !values.iter().all(|value| value.is_finite()) {
                    return Err(LearnerError::NotFinite(name.into()));
                }
                file.insert(name, vec![values.len()], values);
            }
            Ok(file)
        };
        Ok(self.executor.read(&saved).wait()?.into_iter().map(snapshot).collect())
    }

    /// Carries on from snapshots, one for each agent, of a learner with the same task, settings and seeds on any
    /// device. The error says which tensor does not fit.
    pub fn restore(&mut self, snapshots: &[&TensorFile], iterations: u64) -> Result<(), String> {
        snapshots.iter().enumerate().try_for_each(|(agent, snapshot)| self.restore_agent(agent, snapshot, iterations))
    }

    /// Carries on from one agent's snapshot. All agents share the number of iterations.
    pub fn restore_agent(&mut self, agent: usize, snapshot: &TensorFile, iterations: u64) -> Result<(), String> {
        let optional = self.layout.optional_buffers();
        let rings = self.layout.buffer.map(|buffer| buffer.rings.whole);
        for place in self.executor.memory().buffers(Lifetime::Saved) {
            let name = self.executor.memory().name(place);
            let count = self.executor.memory().count(place);
            match optional.iter().find(|&&(own, _)| own == place) {
                Some(&(_, fill)) if snapshot.shape(name).is_none() => {
                    self.executor.write(agent, place, &vec![fill; count])
                }
                None if let (true, Some(&[written])) = (Some(place) == rings, snapshot.shape(name)) => {
                    let mut values = vec![0.0; count];
                    values[..written.min(count)].copy_from_slice(snapshot.get(name, &[written.min(count)])?);
                    self.executor.write(agent, place, &values);
                }
                _ => {
                    let values = snapshot.get(name, &[count])?;
                    self.executor.write(agent, place, values);
                }
            }
        }
        self.iterations = iterations;
        Ok(())
    }
}
