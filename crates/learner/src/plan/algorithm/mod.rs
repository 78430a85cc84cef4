//! What tells one algorithm from another. Each is one file here, which implements [`Objectives`].

mod advantage_weighted;
mod f_dual;
mod objectives;
mod ppo;

use fdual_runtime::Memory;

pub(super) use self::objectives::{ActorSample, AdvantageMoments, FitSums, Objectives, Weighed};
use super::layout::Layout;
use crate::settings::{Algorithm, Settings};

/// The objectives of the algorithm that the settings name, with their own buffers declared.
pub(super) fn objectives_of(
    memory: &mut Memory,
    settings: &Settings,
    layout: &Layout,
    weighed: Weighed,
) -> Box<dyn Objectives> {
    match settings.algorithm {
        Algorithm::FDual(problem) | Algorithm::FDualQ(problem, _) => {
            Box::new(f_dual::FDual::new(memory, problem, settings, layout, weighed))
        }
        Algorithm::Ppo { .. } => Box::new(ppo::Ppo::new(layout, weighed)),
        Algorithm::AdvantageWeighted => Box::new(advantage_weighted::AdvantageWeighted),
    }
}
