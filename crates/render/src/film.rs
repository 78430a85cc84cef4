//! The frames of an episode, which are drawn as they are encoded.

use std::io;
use std::str::FromStr;

use fdual_envs::Scene;

use crate::camera::Rig;
use crate::picture::{Colour, draw};
use crate::{gif, mp4};

/// The size of a picture, in pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    pub width: usize,
    pub height: usize,
}

impl Default for Size {
    fn default() -> Self {
        Self { width: 400, height: 256 }
    }
}

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let side = |text: &str| text.trim().parse().ok().filter(|pixels| (16..=4096).contains(pixels));
        let size = |(width, height)| Some(Self { width: side(width)?, height: side(height)? });
        text.split_once(['x', 'X', '×']).and_then(size).ok_or("must be like 1280x720, with each from 16 to 4096")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// It repeats.
    Gif,
    /// It needs the program `ffmpeg`.
    Mp4,
}

impl Format {
    /// How many steps of so many seconds one frame stands for. A GIF has at most 25 frames a second, and an MP4 60.
    pub fn stride(self, step_seconds: f64) -> usize {
        let rate = if self == Self::Gif { 25.0 } else { 60.0 };
        ((rate * step_seconds).recip() - 1e-9).ceil().max(1.0) as usize
    }
}

/// Frames that play in real time.
pub struct Film<'a> {
    pub(crate) size: Size,
    pub(crate) frames: usize,
    pub(crate) frame_seconds: f64,
    /// Gives the pixels of the frame with some number.
    pub(crate) picture: Box<dyn Fn(usize) -> Vec<Colour> + Sync + 'a>,
    format: Format,
}

impl<'a> Film<'a> {
    /// # Panics
    /// If there are no scenes.
    pub fn of_scenes(scenes: &'a [Scene], size: Size, format: Format) -> Self {
        let stride = format.stride(scenes[0].seconds);
        let shown: Vec<&Scene> = scenes.iter().step_by(stride).collect();
        let rig = Rig::new(&shown, size);
        Self {
            size,
            frames: shown.len(),
            frame_seconds: stride as f64 * scenes[0].seconds,
            picture: Box::new(move |index| draw(shown[index], &rig, &rig.camera(index))),
            format,
        }
    }

    /// There is at least one picture, and each is the RGB bytes of that size, by rows.
    pub fn of_pictures(pictures: &'a [Vec<u8>], size: Size, frame_seconds: f64, format: Format) -> Self {
        let picture = Box::new(|index: usize| pictures[index].as_chunks().0.into());
        Self { size, frames: pictures.len(), frame_seconds, picture, format }
    }

    /// The contents of its file.
    pub fn encode(&self) -> io::Result<Vec<u8>> {
        match self.format {
            Format::Gif => gif::encode(self).map_err(io::Error::other),
            Format::Mp4 => mp4::encode(self),
        }
    }
}
