//! Whole episodes, and what is made of those that blow up.

use std::fmt;

use fdual_envs::{Measure, TaskShape};
use serde::{Deserialize, Serialize};

/// Where more than one episode in so many blows up, the others say nothing of the task.
const FEW_IS_ONE_IN: u64 = 4;

/// How many of some episodes blew up.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BlowUps {
    pub episodes: u64,
    pub blown: u64,
    /// The value that blew up in one of them, in words.
    pub value: Option<String>,
}

impl BlowUps {
    /// Whether they are too many to go on. A single one is only where there was no other episode.
    pub fn are_many(&self) -> bool {
        self.blown * FEW_IS_ONE_IN > self.episodes && (self.blown > 1 || self.episodes == 1)
    }

    /// Takes in those of further episodes.
    pub fn add(&mut self, further: Self) {
        self.episodes += further.episodes;
        self.blown += further.blown;
        self.value = further.value.or(self.value.take());
    }
}

impl fmt::Display for BlowUps {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} of {} episodes blew up: ", self.blown, self.episodes)?;
        match self.value.as_deref().unwrap_or("a value") {
            TaskShape::OUT_OF_SLOTS => write!(formatter, "{}", TaskShape::OUT_OF_SLOTS),
            value => write!(formatter, "{value} was not a number or passed 1e10"),
        }
    }
}

/// One episode that has been played to its end.
#[derive(Clone, Debug, Default)]
pub struct PlayedEpisode {
    pub earned: f64,
    pub length: u64,
    /// If it blew up, the value that did, in words.
    pub blown_value: Option<String>,
}

/// Whole episodes under the mean action.
#[derive(Clone, Debug, PartialEq)]
pub struct Evaluation {
    /// Each episode's return. One that blew up has no more than the worst whole one, so that blowing up never raises a
    /// score.
    pub returns: Vec<f32>,
    pub lengths: Vec<f32>,
    pub blow_ups: BlowUps,
    /// The value of each of the task's [measures](fdual_envs::Briefing::measures).
    pub measured: Vec<Measured>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Measured {
    pub measure: Measure,
    pub value: f64,
}

impl fmt::Display for Measured {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {:.3} {}", self.measure.name.replace('_', " "), self.value, self.measure.unit)
    }
}

impl Evaluation {
    pub fn new(episodes: &[PlayedEpisode]) -> Self {
        let whole = episodes.iter().filter(|episode| episode.blown_value.is_none());
        let worst_whole = whole.map(|episode| episode.earned).fold(f64::INFINITY, f64::min);
        let score = |episode: &PlayedEpisode| match episode.blown_value {
            Some(_) => episode.earned.min(worst_whole) as f32,
            None => episode.earned as f32,
        };
        let blown_values: Vec<&String> = episodes.iter().filter_map(|episode| episode.blown_value.as_ref()).collect();
        Self {
            returns: episodes.iter().map(score).collect(),
            lengths: episodes.iter().map(|episode| episode.length as f32).collect(),
            blow_ups: BlowUps {
                episodes: episodes.len() as u64,
                blown: blown_values.len() as u64,
                value: blown_values.first().copied().cloned(),
            },
            measured: Vec::new(),
        }
    }

    pub fn mean_return(&self) -> f64 {
        mean(&self.returns)
    }

    pub fn mean_length(&self) -> f64 {
        mean(&self.lengths)
    }
}

fn mean(values: &[f32]) -> f64 {
    values.iter().copied().map(f64::from).sum::<f64>() / values.len() as f64
}
