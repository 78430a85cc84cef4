//! A run on disk, to evaluate, draw or resume.

use std::path::{Path, PathBuf};

use burn::tensor::Device;
use fdual_envs::{Scene, Task, VectorEnv};
use fdual_learner::{Evaluation, Learner, LearnerError, Settings};
use fdual_model::Actor;

use crate::config::Config;
use crate::error::TrainError;
use crate::folder;

/// One of a run's two policies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Which {
    /// As of the latest checkpoint.
    Last,
    /// The one whose evaluation had the highest mean return.
    Best,
}

/// Loads a run's policy for the CPU. It needs neither the task nor the config.
pub fn load_policy(run: &Path, which: Which) -> Result<Actor, TrainError> {
    let path = run.join(if which == Which::Best { folder::BEST_POLICY } else { folder::POLICY });
    if !path.exists() {
        return Err(if run.join(folder::CONFIG).exists() {
            TrainError::NoPolicy(path)
        } else {
            TrainError::NotARun(run.into())
        });
    }
    Ok(Actor::load(&path, &Device::flex())?)
}

pub struct SavedRun {
    pub path: PathBuf,
    pub config: Config,
    pub(crate) task: Box<dyn Task>,
}

impl SavedRun {
    pub fn open(path: &Path) -> Result<Self, TrainError> {
        Self::open_with(path, &[""; 0], None)
    }

    /// With its config changed by `key=value` assignments. A run of a task that is not built in needs that `task`.
    pub fn open_with(
        path: &Path,
        assignments: &[impl AsRef<str>],
        task: Option<Box<dyn Task>>,
    ) -> Result<Self, TrainError> {
        if !path.join(folder::CONFIG).exists() {
            return Err(TrainError::NotARun(path.into()));
        }
        let mut config = Config::from_file(&path.join(folder::CONFIG), assignments)?;
        let task = task.map_or_else(|| fdual_envs::make_with(&config.env.name, &mut config.env.options), Ok)?;
        Ok(Self { path: path.into(), config, task })
    }

    /// Plays `eval.episodes` episodes under the mean action. The seed gives the same starts as in the run's evaluations.
    pub fn evaluate(&self, which: Which) -> Result<Evaluation, TrainError> {
        let settings = Settings { envs: 1, steps: 1, minibatches: 1, ..self.config.settings()? };
        let mut learner =
            Learner::new(self.task.as_ref(), &settings, &[self.config.seed], &self.config.device.open()?)?;
        learner.set_actor(0, &load_policy(&self.path, which)?)?;
        Ok(learner.evaluate()?.swap_remove(0))
    }

    /// The scenes of one episode under the mean action, or of its first `seconds`, and the return earned in them.
    pub fn play(&self, which: Which, seconds: f64) -> Result<(Vec<Scene>, f64), TrainError> {
        let (actor, mut envs) = (load_policy(&self.path, which)?, VectorEnv::new(self.task.as_ref(), 1));
        let (found, mut expected) = (actor.policy.mean.widths(), self.config.settings()?.hidden);
        expected = [&[envs.observation_space().size()], &expected[..], &[envs.action_space().size()]].concat();
        if found != expected {
            return Err(LearnerError::Shape { what: "policy", found, expected }.into());
        }
        let (mut observation, mut scenes, mut earned) = (envs.reset(Some(self.config.seed)), Vec::<Scene>::new(), 0.0);
        while scenes.first().is_none_or(|first| (scenes.len() as f64) * first.seconds < seconds) {
            let state: Vec<f64> = envs.states().into_iter().map(f64::from).collect();
            scenes.push(self.task.scene(&state).ok_or_else(|| TrainError::NoScene(self.config.env.name.clone()))?);
            let step = envs.step(&actor.act_on(&observation))?;
            (observation, earned) = (step.observations, earned + f64::from(step.rewards[0]));
            if step.terminated[0] || step.truncated[0] {
                break;
            }
        }
        Ok((scenes, earned))
    }
}
