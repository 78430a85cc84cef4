//! Draws the scenes of an episode with no display or GPU, and writes them as a GIF or an MP4.
//!
//! ```
//! use fdual_render::{Film, Format, Size};
//!
//! let task = fdual_envs::make("Pendulum-v1")?;
//! let scenes: Vec<_> = [0.0, 0.3, 0.6].iter().filter_map(|&angle| task.scene(&[angle, 0.0])).collect();
//! let film = Film::of_scenes(&scenes, Size::default(), Format::Gif);
//! assert!(film.encode()?.starts_with(b"GIF89a"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod camera;
mod film;
mod gif;
mod mp4;
mod picture;
mod raster;
mod shapes;

use fdual_envs::Scene;

use crate::camera::Rig;
pub use crate::film::{Film, Format, Size};
use crate::picture::draw;

/// One picture as RGB bytes, by rows. The camera keeps the angle and the distance that suit the episode's `start`.
pub fn frame(start: &Scene, scene: &Scene, size: Size) -> Vec<u8> {
    let mut rig = Rig::new(&[start], size);
    if scene.travels {
        rig.follow(&Rig::new(&[scene], size));
    }
    draw(scene, &rig, &rig.camera(0)).into_flattened()
}
