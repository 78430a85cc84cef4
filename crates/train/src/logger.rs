//! Metrics under their TensorBoard tags, which are Stable-Baselines3's wherever it has one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use fdual_learner::{BlowUps, DualMetrics, EpisodeMeans, Evaluation, Metrics};
use tensorboard_proto::summary::Summary;
use tensorboard_rs::summary::{histogram_raw, scalar};

use crate::error::{TrainError, writing};
use crate::events::{EventFile, Extent, rewind};

pub(crate) const EPISODE_RETURN: &str = "rollout/ep_rew_mean";
pub(crate) const SPEED: &str = "time/fps";
const FLUSH_EVERY: Duration = Duration::from_millis(500);

/// What an iteration adds to the curves.
#[derive(Default)]
pub(crate) struct Point {
    pub episode: Option<EpisodeMeans>,
    pub diverged: u64,
    /// How many blew up among the episodes that ended in this iteration.
    pub blow_ups: BlowUps,
    /// Further values, each with the tag of its curve.
    pub scalars: Vec<(String, f64)>,
    pub histogram: Option<Summary>,
}

impl Point {
    pub fn of(metrics: Metrics, learning_rate: f64) -> Self {
        let dual = metrics.dual.as_ref();
        let scalars = [
            ("rollout/diverged", Some(metrics.diverged as f64)),
            ("train/learning_rate", Some(metrics.adapted_rate.unwrap_or(learning_rate))),
            ("train/policy_gradient_loss", Some(metrics.actor_loss)),
            // Stable-Baselines3 logs the squared error with no half.
            ("train/value_loss", Some(2.0 * metrics.critic_loss)),
            ("train/entropy_loss", Some(-metrics.entropy)),
            ("train/approx_kl", Some(metrics.approximate_kl)),
            ("train/clip_fraction", metrics.clip_fraction),
            ("train/explained_variance", Some(metrics.explained_variance)),
            ("train/std", Some(metrics.mean_std)),
            ("dual/gain", metrics.gain),
            ("dual/temperature", dual.map(|dual| dual.temperature)),
            ("dual/baseline", dual.map(|dual| dual.baseline)),
            ("dual/divergence", dual.map(|dual| dual.divergence)),
            ("dual/effective_sample_size", dual.map(|dual| dual.effective_sample_size)),
        ];
        let known = scalars.into_iter().filter_map(|(tag, value)| Some((tag.into(), value?)));
        let scalars = known.chain(metrics.curves).collect();
        let histogram = dual.map(weight_histogram);
        Self { episode: metrics.episode, diverged: metrics.diverged, blow_ups: metrics.blow_ups, scalars, histogram }
    }
}

pub(crate) struct Logger {
    folder: PathBuf,
    earlier: Vec<Extent>,
    events: EventFile,
    flushed: Instant,
    /// The latest value of each scalar.
    pub latest: BTreeMap<String, f64>,
}

impl Logger {
    /// Cuts the folder's curves back to `kept`, and carries them on from `steps` in a new file.
    pub fn create(folder: &Path, kept: &[Extent], steps: u64) -> Result<Self, TrainError> {
        let events = rewind(folder, kept).and_then(|()| EventFile::create(folder, steps)).map_err(writing(folder))?;
        Ok(Self {
            folder: folder.into(),
            earlier: kept.into(),
            events,
            flushed: Instant::now(),
            latest: BTreeMap::new(),
        })
    }

    /// Puts all that was logged safely on disk, and returns how far it goes.
    pub fn settle(&mut self) -> Result<Vec<Extent>, TrainError> {
        Ok([&self.earlier[..], &[self.events.settle().map_err(writing(&self.folder))?]].concat())
    }

    pub fn iteration(&mut self, steps: u64, point: Point, fps: f64) -> Result<(), TrainError> {
        let mut scalars = Vec::new();
        if let Some(EpisodeMeans { earned, length, terms }) = point.episode {
            scalars.push((EPISODE_RETURN.into(), earned));
            scalars.push(("rollout/ep_len_mean".into(), length));
            scalars.extend(terms);
        }
        scalars.extend(point.scalars);
        scalars.push((SPEED.into(), fps));
        self.write(steps, scalars, point.histogram)
    }

    pub fn evaluation(&mut self, steps: u64, evaluation: &Evaluation) -> Result<(), TrainError> {
        let scalars = [
            ("eval/mean_reward", evaluation.mean_return()),
            ("eval/mean_ep_length", evaluation.mean_length()),
            ("eval/diverged", evaluation.blow_ups.blown as f64),
        ];
        let measured = evaluation.measured.iter().map(|own| (format!("eval/{}", own.measure.name), own.value));
        self.write(steps, scalars.into_iter().map(|(tag, value)| (tag.into(), value)).chain(measured).collect(), None)
    }

    pub fn scalars(
        &mut self,
        steps: u64,
        scalars: impl IntoIterator<Item = (&'static str, f64)>,
    ) -> Result<(), TrainError> {
        self.write(steps, scalars.into_iter().map(|(tag, value)| (tag.into(), value)).collect(), None)
    }

    fn write(&mut self, steps: u64, scalars: Vec<(String, f64)>, histogram: Option<Summary>) -> Result<(), TrainError> {
        let summaries = scalars.iter().map(|(tag, value)| scalar(tag, *value as f32)).chain(histogram);
        self.events.write(steps, summaries).map_err(writing(&self.folder))?;
        self.latest.extend(scalars);
        if self.flushed.elapsed() > FLUSH_EVERY { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<(), TrainError> {
        self.flushed = Instant::now();
        self.events.flush().map_err(writing(&self.folder))
    }
}

fn weight_histogram(dual: &DualMetrics) -> Summary {
    let used = dual.weight_histogram.iter().rposition(|&(_, count)| count > 0.0).map_or(1, |last| last + 1);
    let (edges, counts): (Vec<f64>, Vec<f64>) = dual.weight_histogram[..used].iter().copied().unzip();
    let total = counts.iter().sum();
    histogram_raw("dual/weights", 0.0, edges[used - 1], total, dual.weight_sum, dual.weight_square_sum, &edges, &counts)
}
