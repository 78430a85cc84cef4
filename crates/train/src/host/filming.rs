//! One episode under the mean action, as a host's environment draws it.

use fdual_learner::{BlowUps, Controller};
use fdual_render::{Format, Size};

use super::{Host, Picture, check_spaces, evaluation};
use crate::config::Count;
use crate::error::TrainError;
use crate::saved::{SavedRun, Which, load_policy};

/// All pictures of an episode together take at most so many bytes.
const MAX_BYTES: usize = 4 << 30;

pub(crate) struct Filmed {
    /// The RGB bytes of each frame.
    pub pictures: Vec<Vec<u8>>,
    pub size: Size,
    pub frame_seconds: f64,
    pub steps: usize,
    pub earned: f64,
}

/// Plays an episode or its first `seconds`, and takes the pictures that the format shows.
pub(crate) fn film(
    host: &dyn Host,
    run: &SavedRun,
    which: Which,
    seconds: f64,
    format: Format,
) -> Result<Filmed, TrainError> {
    let mut config = run.config.clone();
    config.eval.episodes = Count(1);
    config.env.options.insert("render_mode".into(), "rgb_array".into());
    let mut envs = evaluation::open(host, &config)?;
    let shape = envs.shape().clone();
    check_spaces(&run.path, Some(&shape.spaces))?;
    let mut controller = Controller::new(&load_policy(&run.path, which)?);
    evaluation::check_policy(&shape, &controller)?;

    let mut observation = envs.reset(config.seed).map_err(TrainError::Host)?;
    let Picture { rgb, size, step_seconds } = envs.picture().map_err(TrainError::Host)?;
    let stride = format.stride(step_seconds);
    let mut filmed =
        Filmed { pictures: vec![rgb], size, frame_seconds: stride as f64 * step_seconds, steps: 0, earned: 0.0 };
    loop {
        let means = controller.means(&shape.for_policy(&observation));
        let step = envs.step(&controller.bounded(&means)).map_err(TrainError::Host)?;
        if let value @ Some(_) = shape.blown_value(&step.final_observations, step.rewards[0]) {
            return Err(TrainError::BlownUp(BlowUps { episodes: 1, blown: 1, value }));
        }
        observation = step.observations;
        filmed.steps += 1;
        filmed.earned += f64::from(step.rewards[0]);
        if step.terminated[0] || step.truncated[0] || filmed.steps as f64 * step_seconds >= seconds {
            return Ok(filmed);
        } else if filmed.steps.is_multiple_of(stride) {
            let picture = envs.picture().map_err(TrainError::Host)?;
            if picture.size != size {
                return Err(TrainError::Host("the environment's pictures change their size".into()));
            } else if picture.rgb.len() * filmed.pictures.len() > MAX_BYTES {
                return Err(TrainError::Host(
                    "the environment's pictures take over 4 GB; draw fewer `--seconds`".into(),
                ));
            }
            filmed.pictures.push(picture.rgb);
        }
    }
}
