//! Agents out of a learner and back into one, in forms that do not depend on the layout of its memory.

use std::ops::Range;

use burn::tensor::Device;
use fdual_model::{Actor, Architecture, Critic, GaussianPolicy, Mlp, Moments, Normaliser, TensorFile, ValueNetwork};
use fdual_runtime::{Contents, Lifetime};

use crate::error::LearnerError;
use crate::learner::Learner;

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
        Critic {
            value: ValueNetwork { network },
            normaliser: self.normaliser(contents, source.observations.of_critic()),
            returns: self.normaliser(contents, returns..returns + 1),
        }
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
    /// if it has any.
    pub fn set_critic(&mut self, agent: usize, critic: &Critic) -> Result<(), LearnerError> {
        let network = &critic.value.network;
        let observations = self.layout.source.observations;
        check_architecture("value network", network, self.layout.source.critic_architecture(&self.settings))?;
        self.executor.write(agent, self.layout.critic.parameters, &network.to_parameters());
        if observations.critic.is_some() {
            self.set_moments(agent, observations.of_critic().start, &critic.normaliser)?;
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
        let snapshot = |contents: Contents| {
            let mut file = TensorFile::default();
            for &place in &saved {
                let name = contents.name(place);
                let values = contents.values(place);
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
        for place in self.executor.memory().buffers(Lifetime::Saved) {
            let name = self.executor.memory().name(place);
            let count = self.executor.memory().count(place);
            match optional.iter().find(|&&(own, _)| own == place) {
                Some(&(_, fill)) if snapshot.shape(name).is_none() => {
                    self.executor.write(agent, place, &vec![fill; count])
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
