//! Draws the scenes of an episode as a GIF by casting rays, with no display or GPU.
//!
//! ```
//! let task = fdual_envs::make("Pendulum-v1")?;
//! let scenes: Vec<_> = [0.0, 0.3, 0.6].iter().filter_map(|&angle| task.scene(&[angle, 0.0])).collect();
//! assert!(fdual_render::gif(&scenes).starts_with(b"GIF89a"));
//! # Ok::<(), fdual_envs::EnvError>(())
//! ```

mod camera;
mod picture;
mod shapes;

use color_quant::NeuQuant;
use fdual_envs::Scene;
use rayon::prelude::*;

use crate::camera::Rig;
pub use crate::camera::{HEIGHT, WIDTH};
use crate::picture::{Colour, draw};

/// A GIF counts time in hundredths of a second, and steps shorter than this are skipped over.
const SHORTEST_FRAME: f64 = 0.04;
/// Bits of each channel by which a colour finds its place in the palette.
const BITS: usize = 6;

/// One picture as RGB bytes, by rows. The camera keeps the angle and the distance that suit the episode's `start`.
pub fn frame(start: &Scene, scene: &Scene) -> Vec<u8> {
    let mut rig = Rig::new(&[start]);
    if scene.travels {
        rig.follow(&Rig::new(&[scene]));
    }
    draw(scene, &rig, &rig.camera(0)).into_flattened()
}

/// Plays in real time, and repeats.
///
/// # Panics
/// If there are no scenes.
pub fn gif(scenes: &[Scene]) -> Vec<u8> {
    let stride = (SHORTEST_FRAME / scenes[0].seconds - 1e-9).ceil().max(1.0) as usize;
    let shown: Vec<&Scene> = scenes.iter().step_by(stride).collect();
    let rig = Rig::new(&shown);
    let picture = |index: usize| draw(shown[index], &rig, &rig.camera(index));

    let samples: Vec<Colour> =
        (0..shown.len()).into_par_iter().step_by(shown.len().div_ceil(4)).flat_map_iter(picture).collect();
    let palette = NeuQuant::new(
        5,
        256,
        &samples.iter().flat_map(|&[red, green, blue]| [red, green, blue, 255]).collect::<Vec<_>>(),
    );
    let channel = |cell: usize, place: usize| ((cell >> (BITS * place) << (8 - BITS)) + 2) as u8;
    let nearest = |cell| palette.index_of(&[channel(cell, 2), channel(cell, 1), channel(cell, 0), 255]) as u8;
    let table: Vec<u8> = (0..1 << (3 * BITS)).into_par_iter().map(nearest).collect();

    let hundredths = |frames: usize| (100.0 * frames as f64 * stride as f64 * scenes[0].seconds).round() as u64;
    let frame = |index: usize| {
        let cell =
            |colour: Colour| colour.iter().fold(0, |cell, &channel| cell << BITS | usize::from(channel >> (8 - BITS)));
        let pixels: Vec<u8> = picture(index).into_iter().map(|colour| table[cell(colour)]).collect();
        let mut frame = gif::Frame::from_indexed_pixels(WIDTH as u16, HEIGHT as u16, pixels, None);
        frame.delay = (hundredths(index + 1) - hundredths(index)).try_into().unwrap_or(u16::MAX);
        frame.make_lzw_pre_encoded();
        frame
    };
    let frames: Vec<gif::Frame> = (0..shown.len()).into_par_iter().map(frame).collect();
    let encode = || {
        let mut encoder = gif::Encoder::new(Vec::new(), WIDTH as u16, HEIGHT as u16, &palette.color_map_rgb())?;
        encoder.set_repeat(gif::Repeat::Infinite)?;
        frames.iter().try_for_each(|frame| encoder.write_lzw_pre_encoded_frame(frame))?;
        encoder.into_inner()
    };
    encode().expect("a vector takes any bytes")
}
