//! The task that a GPU is checked on.

use fdual_envs::{BoxSpace, Outcome, Task};
use fdual_scalar::{Expr, Random, Scalar, repeat, when};

/// A short task with every kind of operation and every kind of ending, which does not magnify rounding. Its episodes
/// end by random draws, which are the same to the bit on every device, so a sound device stays close to the CPU.
pub(crate) struct Probe {
    pub observations: usize,
    pub actions: usize,
}

impl Task for Probe {
    fn observation_space(&self) -> BoxSpace {
        BoxSpace::unbounded(self.observations)
    }

    fn action_space(&self) -> BoxSpace {
        BoxSpace::new(vec![[-2.0, 2.0]; self.actions])
    }

    fn max_episode_steps(&self) -> u32 {
        6
    }

    fn reset(&self, random: &mut Random) -> Vec<Expr> {
        vec![random.uniform(-1.0, 1.0), random.uniform(-1.0, 1.0)]
    }

    fn observe(&self, state: &[Expr]) -> Vec<Expr> {
        (0..self.observations).map(|index| state[index % 2] + state[0] * state[1] * index as f64).collect()
    }

    fn step(&self, state: &[Expr], action: &[Expr], random: &mut Random) -> Outcome {
        let push = action[0];
        let brake = action[self.actions - 1];
        let mut motion = [state[0], state[1]];
        repeat(3, &mut motion, |_: Expr, [position, speed]| {
            *speed = *speed * 0.9 + (push - position.sin_cos().0) * 0.1;
            *position += *speed * 0.1;
        });
        let chance = random.uniform(0.0, 1.0);
        let bounces = chance.between(0.5, 0.6);
        when(bounces, &mut motion[1], |speed| *speed = bounces.select(-*speed, *speed));

        // A few rewards are infinite and a few are not numbers. The device has to notice both.
        let divisor = (!chance.below(0.04)).0;
        let dividend = (!chance.below(0.02)).0;
        let earned = (-motion[0].square()).exp() - (brake.square() + 1.0).ln() + (motion[1].abs() + 1.0).sqrt() + push;
        Outcome { state: motion.to_vec(), reward: earned * dividend / divisor, terminated: chance.above(0.95) }
    }
}
