//! Agents out of a learner and back into one, in forms that do not depend on the layout of its memory.

use std::ops::Range;

use burn::tensor::Device;
use fdual_model::{Actor, Critic, GaussianPolicy, Mlp, Moments, Normaliser, TensorFile, ValueNetwork};
use fdual_scalar::tensor::to_vec;

use crate::error::LearnerError;
use crate::learner::Learner;
use crate::memory::Place;
use crate::network::Network;

impl Learner {
    /// Each agent's networks and normalisers, as Burn modules on `device`.
    pub fn agents(&mut self, device: &Device) -> Result<Vec<(Actor, Critic)>, LearnerError> {
        let layout = &self.layout;
        let agent = |memory: Vec<f32>| {
            let normaliser = |quantities: Range<usize>| {
                let (places, read) =
                    (&layout.normaliser, |place: Place, quantity| f64::from(memory[place.address(0, quantity)]));
                let count = read(places.batches, quantities.start) * self.settings.batch() as f64;
                let moments = quantities.map(|i| Moments {
                    mean: read(places.mean, i),
                    variance: read(places.variance, i),
                    floor: read(places.floor, i),
                });
                Normaliser { moments: moments.collect(), count }
            };
            let (observations, returns) =
                (normaliser(0..layout.observations), normaliser(layout.observations..layout.observations + 1));
            let (layers, log_std) = layout.actor.unpack(&memory[layout.actor.offset..]);
            let policy = GaussianPolicy::from_parts(Mlp::from_layers(layers, device), &log_std, device);
            let network = Mlp::from_layers(layout.critic.unpack(&memory[layout.critic.offset..]).0, device);
            (
                Actor { policy, normaliser: observations.clone(), action_bounds: self.action_bounds.clone() },
                Critic { value: ValueNetwork { network }, normaliser: observations, returns },
            )
        };
        Ok(self.backend.read(0..layout.adam_moments[0].offset)()?.into_iter().map(agent).collect())
    }

    /// Replaces an agent's policy and observation normaliser.
    pub fn set_actor(&mut self, agent: usize, actor: &Actor) -> Result<(), LearnerError> {
        self.set_network(
            agent,
            "policy",
            &self.layout.actor.clone(),
            &actor.policy.mean,
            &to_vec(actor.policy.log_std.val()),
        )?;
        self.set_moments(agent, 0, &actor.normaliser);
        Ok(())
    }

    /// Replaces an agent's value network and the scale of its rewards.
    pub fn set_critic(&mut self, agent: usize, critic: &Critic) -> Result<(), LearnerError> {
        self.set_network(agent, "value network", &self.layout.critic.clone(), &critic.value.network, &[])?;
        self.set_moments(agent, self.layout.observations, &critic.returns);
        Ok(())
    }

    fn set_network(
        &mut self,
        agent: usize,
        what: &'static str,
        network: &Network,
        saved: &Mlp,
        extras: &[f32],
    ) -> Result<(), LearnerError> {
        if saved.widths() != network.widths() {
            return Err(LearnerError::Shape { what, found: saved.widths(), expected: network.widths() });
        }
        self.backend.write(agent, network.offset, &network.pack(&saved.to_layers(), extras));
        Ok(())
    }

    fn set_moments(&mut self, agent: usize, first: usize, normaliser: &Normaliser) {
        let (places, batches) = (&self.layout.normaliser, normaliser.count / self.settings.batch() as f64);
        for (field, place) in [places.mean, places.variance, places.floor, places.batches].into_iter().enumerate() {
            let values = normaliser
                .moments
                .iter()
                .map(|moments| [moments.mean, moments.variance, moments.floor, batches][field] as f32);
            self.backend.write(agent, place.address(0, first), &values.collect::<Vec<_>>());
        }
    }

    /// Everything that lasts from one iteration to the next: its name, and the address of each of its values.
    fn lasting(&self) -> Vec<(String, Vec<usize>)> {
        let (layout, envs) = (&self.layout, self.settings.envs);
        let (normaliser, tally) = (&layout.normaliser, &layout.tally);
        let mut parts = Vec::new();
        for (index, (name, network)) in [("actor", &layout.actor), ("critic", &layout.critic)].into_iter().enumerate() {
            let [first, second] = layout.adam_moments;
            for (part, place) in
                [("parameters", layout.parameters), ("first_moments", first), ("second_moments", second)]
            {
                parts.push((
                    format!("{name}.{part}"),
                    network.offsets().map(|offset| place.address(offset, index)).collect(),
                ));
            }
        }
        for (name, place) in [
            ("mean", normaliser.mean),
            ("variance", normaliser.variance),
            ("floor", normaliser.floor),
            ("batches", normaliser.batches),
        ] {
            parts.push((
                format!("normaliser.{name}"),
                (0..=layout.observations).map(|quantity| place.address(0, quantity)).collect(),
            ));
        }
        for (name, columns) in [
            ("state", &layout.envs.episode[..]),
            ("return", &[layout.envs.earnings.recent]),
            ("settled_return", &[layout.envs.earnings.settled]),
            ("length", &[layout.envs.earnings.length]),
            ("discounted_return", &[tally.discounted_return]),
            ("unstaggered", &[tally.unstaggered]),
            ("whole", &[tally.whole]),
            ("last_return", &[tally.last_return]),
            ("last_length", &[tally.last_length]),
            ("diverged", &[tally.diverged]),
        ] {
            parts.push((
                format!("envs.{name}"),
                columns.iter().flat_map(|column| column.offset..column.offset + envs).collect(),
            ));
        }
        parts
    }

    /// For each agent, all that [`Learner::restore`] needs but the number of iterations. It fails if any is not finite.
    pub fn snapshots(&mut self) -> Result<Vec<TensorFile>, LearnerError> {
        self.snapshots_of_each()?.into_iter().collect()
    }

    /// As [`Learner::snapshots`], but an agent that is not finite fails alone.
    pub fn snapshots_of_each(&mut self) -> Result<Vec<Result<TensorFile, LearnerError>>, LearnerError> {
        let (parts, memories) = (self.lasting(), self.backend.read(0..self.layout.lasting)()?);
        let snapshot = |memory: Vec<f32>| {
            let mut file = TensorFile::default();
            for (name, addresses) in &parts {
                let values: Vec<f32> = addresses.iter().map(|&address| memory[address]).collect();
                if !name.starts_with("envs.") && !values.iter().all(|value| value.is_finite()) {
                    return Err(LearnerError::NotFinite(name.clone()));
                }
                file.insert(name, vec![values.len()], values);
            }
            Ok(file)
        };
        Ok(memories.into_iter().map(snapshot).collect())
    }

    /// Carries on from snapshots, one for each agent, of a learner with the same task, settings and seeds on any device.
    /// The error says which tensor does not fit.
    pub fn restore(&mut self, snapshots: &[&TensorFile], iterations: u64) -> Result<(), String> {
        snapshots.iter().enumerate().try_for_each(|(agent, snapshot)| self.restore_agent(agent, snapshot, iterations))
    }

    /// The same for one agent. All share the number of iterations.
    pub fn restore_agent(&mut self, agent: usize, snapshot: &TensorFile, iterations: u64) -> Result<(), String> {
        let (start, mut memory) = (self.layout.parameters.offset, vec![0.0; self.layout.lasting]);
        for (name, addresses) in self.lasting() {
            // A snapshot without it has all of each return in `envs.return`.
            if name == "envs.settled_return" && snapshot.shape(&name).is_none() {
                continue;
            }
            if name == "normaliser.floor" && snapshot.shape(&name).is_none() {
                addresses.iter().for_each(|&address| memory[address] = fdual_model::USUAL_FLOOR as f32);
                continue;
            }
            let values = snapshot.get(&name, &[addresses.len()])?;
            addresses.iter().zip(values).for_each(|(&address, &value)| memory[address] = value);
        }
        self.backend.write(agent, start, &memory[start..]);
        self.iterations = iterations;
        Ok(())
    }
}
