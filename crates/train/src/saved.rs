//! A run on disk, to evaluate, draw or resume.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use burn::tensor::Device;
use fdual_envs::{Scene, Task, VectorEnv};
use fdual_learner::{BlowUps, Controller, Evaluation, Learner, LearnerError, Settings, Source, Workload};
use fdual_model::{Actor, FileError};

use crate::config::{Algo, Config, Env, key_of};
use crate::episodic::OpenLoopPlan;
use crate::error::{TrainError, scored};
use crate::folder;
use crate::host::{self, Host};

/// One of a run's two policies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Which {
    /// The one of the latest checkpoint.
    Last,
    /// The one whose evaluation had the highest mean return.
    Best,
}

fn policy_file(run: &Path, which: Which) -> Result<PathBuf, TrainError> {
    let path = run.join(if which == Which::Best { folder::BEST_POLICY } else { folder::POLICY });
    match (path.exists(), run.join(folder::CONFIG).exists()) {
        (true, _) => Ok(path),
        (false, true) => Err(TrainError::NoPolicy(path)),
        (false, false) => Err(TrainError::NotARun(run.into())),
    }
}

/// Loads a run's policy for the CPU. It needs neither the task nor the config.
pub fn load_policy(run: &Path, which: Which) -> Result<Actor, TrainError> {
    let path = policy_file(run, which)?;
    Actor::load(&path, &Device::flex())
        .map_err(|error| OpenLoopPlan::load(&path).map_or(error.into(), |_| TrainError::OpenLoop))
}

/// What a run's task says that it takes to deploy its policy: the metadata of an ONNX file. Most tasks say nothing.
pub fn deployment(run: &Path) -> Result<BTreeMap<String, String>, TrainError> {
    let path = run.join(folder::DEPLOYMENT);
    if !path.exists() {
        return Ok(BTreeMap::new());
    }
    let read = |bytes: Vec<u8>| Ok(serde_json::from_slice::<BTreeMap<String, serde_json::Value>>(&bytes)?);
    let values = std::fs::read(&path).and_then(read).map_err(|cause| FileError::Read { path, cause })?;
    Ok(values.into_iter().map(|(key, value)| (key, value.to_string())).collect())
}

/// Whether the files of both policies can be read.
pub(crate) fn has_whole_policies(run: &Path) -> bool {
    [Which::Last, Which::Best]
        .into_iter()
        .all(|which| matches!(load_policy(run, which), Ok(_) | Err(TrainError::OpenLoop)))
}

/// A function from a step's number and observation to its action.
type Act = Box<dyn Fn(usize, &[f32]) -> Vec<f32>>;

pub struct SavedRun {
    pub path: PathBuf,
    pub config: Config,
    /// Exactly one of these two is set.
    pub(crate) task: Option<Box<dyn Task>>,
    pub(crate) host: Option<Arc<dyn Host>>,
    /// Whether an assignment named the device, so that a resume does not keep the run's own.
    pub(crate) device_given: bool,
}

/// Whether any of these `key=value` assignments names the device.
pub(crate) fn names_device(assignments: &[impl AsRef<str>]) -> bool {
    assignments.iter().any(|assignment| key_of(assignment.as_ref()) == "device")
}

impl SavedRun {
    pub fn open(path: &Path) -> Result<Self, TrainError> {
        Self::open_with(path, &[""; 0], None)
    }

    /// Opens a run, with its config changed by `key=value` assignments. A run of a task that is not built in needs that
    /// `task`.
    pub fn open_with(
        path: &Path,
        assignments: &[impl AsRef<str>],
        task: Option<Box<dyn Task>>,
    ) -> Result<Self, TrainError> {
        Self::open_in(path, assignments, task, None)
    }

    /// [`SavedRun::open_with`], with a host for an environment that is not built in.
    pub fn open_hosted(
        path: &Path,
        assignments: &[impl AsRef<str>],
        host: Option<Arc<dyn Host>>,
    ) -> Result<Self, TrainError> {
        Self::open_in(path, assignments, None, host)
    }

    fn open_in(
        path: &Path,
        assignments: &[impl AsRef<str>],
        task: Option<Box<dyn Task>>,
        host: Option<Arc<dyn Host>>,
    ) -> Result<Self, TrainError> {
        let run = Self::of_config(path, Self::config_of(path, assignments)?, task, host)?;
        Ok(Self { device_given: names_device(assignments), ..run })
    }

    fn config_of(path: &Path, assignments: &[impl AsRef<str>]) -> Result<Config, TrainError> {
        if !path.join(folder::CONFIG).exists() {
            return Err(TrainError::NotARun(path.into()));
        }
        Ok(Config::from_file(&path.join(folder::CONFIG), assignments)?)
    }

    fn of_config(
        path: &Path,
        mut config: Config,
        task: Option<Box<dyn Task>>,
        host: Option<Arc<dyn Host>>,
    ) -> Result<Self, TrainError> {
        let host = host.filter(|host| config.is_hosted_by(host.as_ref()));
        let task = match task {
            None if config.env.is_native() => {
                let robot = config.env.options.get("xml_file").and_then(toml::Value::as_str);
                let is_own = robot.is_some_and(|robot| Path::new(robot) == path.join(folder::ROBOT));
                Some(config.env.task(is_own)?)
            }
            None if host.is_none() => return Err(TrainError::Foreign(config.env.name)),
            task => task,
        };
        Ok(Self { path: path.into(), config, task, host, device_given: false })
    }

    /// The run's config with another environment in place of its own, to evaluate its policy there. The environment is
    /// a built-in task or the host's, and takes the run's options only if it has the same name.
    pub fn open_elsewhere(
        path: &Path,
        assignments: &[impl AsRef<str>],
        name: &str,
        host: Arc<dyn Host>,
    ) -> Result<Self, TrainError> {
        let mut config = Self::config_of(path, assignments)?;
        if config.env.name != name || host.records(name) {
            config.env =
                Env { name: name.into(), options: toml::Table::new(), recorded: None, briefing: Default::default() };
            config.recording = None;
            config.env.recorded = config.find_recorded(Some(host.as_ref()))?;
        }
        Self::of_config(path, config, None, Some(host))
    }

    fn task(&self) -> Result<&dyn Task, TrainError> {
        self.task.as_deref().ok_or_else(|| TrainError::NoScene(self.config.env.name.clone()))
    }

    /// Plays `eval.episodes` episodes under the mean action. The seed gives the same starts as in the run's
    /// evaluations. It fails if many of them blow up.
    pub fn evaluate(&self, which: Which) -> Result<Evaluation, TrainError> {
        scored(self.play_episodes(which)?)
    }

    fn play_episodes(&self, which: Which) -> Result<Evaluation, TrainError> {
        if let Some(host) = &self.host {
            return host::evaluate(
                host.as_ref(),
                &self.path,
                &self.config,
                &mut Controller::new(&load_policy(&self.path, which)?),
            );
        } else if self.config.algo == Algo::EpisodicReps {
            let plan = OpenLoopPlan::load(&policy_file(&self.path, which)?)?;
            return plan.evaluate(&mut VectorEnv::try_new(self.task()?, 1)?, self.config.seed);
        }
        let evaluation_episodes = self.config.eval.episodes.into();
        let settings =
            Settings { envs: 1, steps: 1, minibatches: 1, evaluation_episodes, ..self.config.model_settings() };
        // The critic has no part in an evaluation.
        let settings = Settings { critic_hidden: Some(Vec::new()), ..settings };
        let task = self.task()?;
        let workload = || Workload::training(Source::Task(task), &settings, 1, 0, 1);
        let placement = self.config.device.place(settings.precision, workload)?;
        let mut learner = Learner::new(task, &settings, &[self.config.seed], &placement.device)?;
        learner.set_actor(0, &load_policy(&self.path, which)?)?;
        Ok(learner.evaluate()?.swap_remove(0))
    }

    fn actor(&self, which: Which) -> Result<Act, TrainError> {
        if self.config.algo == Algo::EpisodicReps {
            let OpenLoopPlan { actions } = OpenLoopPlan::load(&policy_file(&self.path, which)?)?;
            return Ok(Box::new(move |step, _| actions[step.min(actions.len() - 1)].clone()));
        }
        let actor = load_policy(&self.path, which)?;
        let task = self.task()?;
        let found = actor.policy.mean.architecture();
        let settings = self.config.model_settings();
        let expected = settings.actor_architecture(task.observation_space().size(), task.action_space().size());
        if found != expected {
            return Err(LearnerError::Shape { what: "policy", found, expected }.into());
        }
        Ok(Box::new(move |_, observation| actor.act_on(observation)))
    }

    /// The scenes of one episode under the mean action, or of its first `seconds`, and the return earned in them.
    pub fn play(&self, which: Which, seconds: f64) -> Result<(Vec<Scene>, f64), TrainError> {
        let act = self.actor(which)?;
        let mut envs = VectorEnv::try_new(self.task()?, 1)?;
        let mut observation = envs.reset(Some(self.config.seed));
        let mut scenes = Vec::<Scene>::new();
        let mut earned = 0.0;
        while scenes.first().is_none_or(|first| (scenes.len() as f64) * first.seconds < seconds) {
            let state: Vec<f64> = envs.whole_states().into_iter().map(f64::from).collect();
            scenes.push(self.task()?.scene(&state).ok_or_else(|| TrainError::NoScene(self.config.env.name.clone()))?);
            let step = envs.step(&act(scenes.len() - 1, &observation))?;
            if step.diverged[0] {
                return Err(TrainError::BlownUp(BlowUps { episodes: 1, blown: 1, value: None }));
            }
            (observation, earned) = (step.observations, earned + f64::from(step.rewards[0]));
            if step.terminated[0] || step.truncated[0] {
                break;
            }
        }
        Ok((scenes, earned))
    }
}
