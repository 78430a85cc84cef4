//! The folder of a run, held by the one process that trains in it.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use fdual_envs::EnvError;
use fdual_model::{FileError, replace_file};
use fdual_physics::{Bundle, Mjcf};

use crate::config::{Algo, Config, is_built_in, recording};
use crate::error::{TrainError, writing};

pub(crate) const CONFIG: &str = "config.toml";
pub(crate) const ROBOT: &str = "robot.xml";
pub(crate) const TASK: &str = "task.json.gz";
pub(crate) const SPACES: &str = "spaces.json";
pub(crate) const DEPLOYMENT: &str = "deployment.json";
pub(crate) const CHECKPOINT: &str = "checkpoint.safetensors";
pub(crate) const POLICY: &str = "policy.safetensors";
pub(crate) const BEST_POLICY: &str = "best_policy.safetensors";
pub(crate) const VALUE: &str = "value.safetensors";
pub(crate) const SUMMARY: &str = "summary.json";
/// A folder with the networks that the run started from.
const INIT: &str = "init";
const LOCK: &str = ".lock";

pub(crate) struct RunFolder {
    /// Absolute, so that a change of the working directory does not move the run.
    pub path: PathBuf,
    /// The system releases it however the process ends.
    lock: File,
}

impl Drop for RunFolder {
    /// Closing the file would not release the lock while a forked child still has it open.
    fn drop(&mut self) {
        self.lock.unlock().ok();
    }
}

/// Whether this is a file that a killed process was about to put in place.
fn is_unfinished(name: &str) -> bool {
    let files = [CONFIG, ROBOT, TASK, SPACES, DEPLOYMENT, CHECKPOINT, POLICY, BEST_POLICY, VALUE, SUMMARY];
    files.iter().any(|file| name.strip_prefix(&format!(".{file}.")).is_some_and(|random| random.len() == 6))
}

/// A user's text as one part of a path.
pub(crate) fn safe_name(text: &str) -> String {
    text.replace(|letter: char| !letter.is_alphanumeric() && letter != '_', "-")
}

fn names(path: &Path) -> Result<Vec<String>, TrainError> {
    let entries = fs::read_dir(path)
        .and_then(|entries| entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect());
    entries.map_err(writing(path))
}

impl RunFolder {
    /// Takes `out`, which must be new or empty, or else a new folder under `runs`.
    pub fn create(out: Option<&Path>, task: &str, algo: &str) -> Result<Self, TrainError> {
        Self::first_free(out, task, algo, Self::claim)
    }

    /// The path that a new run would take. The folder is not yet made.
    pub fn vacant(out: Option<&Path>, task: &str, algo: &str) -> Result<PathBuf, TrainError> {
        Self::first_free(out, task, algo, |path| match path.exists() && !names(path)?.is_empty() {
            true => Err(TrainError::Occupied(path.into())),
            false => Ok(path.into()),
        })
    }

    fn first_free<T>(
        out: Option<&Path>,
        task: &str,
        algo: &str,
        take: impl Fn(&Path) -> Result<T, TrainError>,
    ) -> Result<T, TrainError> {
        if let Some(out) = out {
            return take(out);
        }
        let name = format!("{}_{algo}_{}", safe_name(task), jiff::Zoned::now().strftime("%Y%m%d-%H%M%S"));
        let mut path = Path::new("runs").join(&name);
        for attempt in 2u64.. {
            match take(&path) {
                Err(TrainError::Occupied(_) | TrainError::Busy(_)) => path.set_file_name(format!("{name}_{attempt}")),
                result => return result,
            }
        }
        unreachable!("the attempts never run out")
    }

    /// It looks before the lock so as to write nothing among other files, and after it in case another process won.
    fn claim(path: &Path) -> Result<Self, TrainError> {
        fs::create_dir_all(path).map_err(writing(path))?;
        // A run that was killed before it had written its config may have left what goes first.
        let was_claimed = path.join(LOCK).exists();
        let is_leftover = |name: &String| {
            was_claimed && [ROBOT, TASK, SPACES, DEPLOYMENT, INIT, Bundle::ASSET_FOLDER].contains(&name.as_str())
        };
        let vacant = || match names(path)?.iter().all(|name| name == LOCK || is_unfinished(name) || is_leftover(name)) {
            true => Ok(()),
            false => Err(TrainError::Occupied(path.into())),
        };
        vacant()?;
        let folder = Self::lock(path)?;
        vacant().map(|()| folder)
    }

    pub fn lock(path: &Path) -> Result<Self, TrainError> {
        // Windows locks only a file that is open to be read or written, not one that is only appended to.
        let mut options = File::options();
        let lock = options.create(true).write(true).truncate(false).open(path.join(LOCK)).map_err(writing(path))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Err(TrainError::Busy(path.into())),
            // Some network file systems have no locks. A run that cannot be guarded is better than none.
            Err(TryLockError::Error(_)) | Ok(()) => {}
        }
        for name in names(path)?.iter().filter(|name| is_unfinished(name)) {
            fs::remove_file(path.join(name)).map_err(writing(path))?;
        }
        Ok(Self { path: std::path::absolute(path).map_err(writing(path))?, lock })
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    pub fn save_config(&self, config: &Config) -> Result<(), TrainError> {
        if let Some(run) = &config.init {
            fs::create_dir_all(self.file(INIT)).map_err(writing(&self.path))?;
            for name in [POLICY, VALUE] {
                let path = run.join(name);
                let bytes = fs::read(&path).map_err(|cause| FileError::Read { path, cause })?;
                replace_file(&self.file(INIT).join(name), &bytes)?;
            }
        }
        if let Some(task) = &config.env.recorded {
            replace_file(&self.file(TASK), &recording::to_bytes(task))?;
        }
        let deployment = &config.env.briefing.deployment;
        if !deployment.is_empty() {
            let text = serde_json::to_string_pretty(deployment).expect("it is plain data") + "\n";
            replace_file(&self.file(DEPLOYMENT), text.as_bytes())?;
        }
        let canonical = |path: &Path| path.canonicalize().ok();
        let robot_file = config.env.options.get("xml_file").and_then(toml::Value::as_str).map(Path::new);
        let has_robot = robot_file.and_then(canonical) == canonical(&self.file(ROBOT));
        let (config, robot) = stored(config)?;
        if let Some(robot) = robot.filter(|_| !has_robot) {
            self.save_robot(&robot)?;
        }
        Ok(replace_file(&self.file(CONFIG), config.to_toml().as_bytes())?)
    }

    fn save_robot(&self, robot: &Bundle) -> Result<(), TrainError> {
        for asset in robot.assets.iter().filter(|asset| asset.source.is_file()) {
            let target = self.file(&asset.target);
            let mut source =
                File::open(&asset.source).map_err(|cause| FileError::Read { path: asset.source.clone(), cause })?;
            fs::create_dir_all(target.parent().expect("it is in the run's folder")).map_err(writing(&self.path))?;
            File::create(&target)
                .and_then(|mut copy| std::io::copy(&mut source, &mut copy))
                .map_err(writing(&target))?;
        }
        Ok(replace_file(&self.file(ROBOT), robot.xml.as_bytes())?)
    }
}

/// A user's robot with its assets, a recorded task, and the networks that the run starts from all go beside the config,
/// so that the run outlives the originals and can be moved.
fn stored(config: &Config) -> Result<(Config, Option<Bundle>), TrainError> {
    let mut config = config.clone();
    let built_in = is_built_in(&config.env.name) && config.env.recorded.is_none();
    let mut bundle = None;
    if let Some(toml::Value::String(robot)) =
        config.env.options.get_mut("xml_file").filter(|file| built_in && file.as_str() != Some(""))
    {
        bundle = Some(Mjcf::read(Path::new(robot)).map_err(EnvError::from)?.bundle());
        *robot = ROBOT.into();
    }
    config.init = config.init.map(|_| INIT.into());
    config.recording = config.env.recorded.is_some().then(|| TASK.into());
    Ok((config, bundle))
}

/// A key that would make `config` another run than the one in this folder. The device and the checkpoints do not.
pub(crate) fn changed_key(run: &Path, config: &Config) -> Result<Option<String>, TrainError> {
    let (saved, saved_robot) = stored(&Config::from_file(&run.join(CONFIG), &[""; 0])?)?;
    let (mut wanted, robot) = stored(config)?;
    (wanted.device, wanted.checkpoint) = (saved.device, saved.checkpoint.clone());
    if wanted.algo == Algo::EpisodicReps {
        // The task decides these.
        (wanted.rollout.steps, wanted.eval.episodes) = (saved.rollout.steps, saved.eval.episodes);
        wanted.update.minibatches = saved.update.minibatches;
    }
    if wanted.env.recorded != saved.env.recorded {
        return Ok(Some(wanted.difference(&saved).unwrap_or("recording".into())));
    }
    let is_same_robot = robot.map(|bundle| bundle.xml) == saved_robot.map(|bundle| bundle.xml);
    Ok(if is_same_robot { wanted.difference(&saved) } else { Some("env.xml_file".into()) })
}
