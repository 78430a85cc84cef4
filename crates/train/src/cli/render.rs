//! `train render`.

use std::io::{Write, stdout};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use fdual_render::{Film, Format, Size};

use super::MaybeHost;
use super::arguments::{Policy, assignments, path, task_option};
use super::output::{OutputKind, write_output};
use crate::SavedRun;

#[derive(Args)]
pub struct Render {
    #[command(flatten)]
    policy: Policy,
    #[command(flatten)]
    file: File,
    /// The picture's pixels, such as 1280x720 [default: 400x256]
    #[arg(long, value_name = "WIDTHxHEIGHT")]
    size: Option<Size>,
    /// The seed of the episode's start [default: the run's]
    #[arg(long, value_name = "S", allow_hyphen_values = true)]
    seed: Option<String>,
    /// Draw no more of the episode than this
    #[arg(long, default_value_t = 60.0, value_parser = positive_seconds)]
    seconds: f64,
    /// Change an option of the task, such as env.forward_range=1,1; may be repeated
    #[arg(long, value_name = "env.KEY=VALUE", value_parser = task_option)]
    set: Vec<String>,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
struct File {
    #[arg(long, value_name = "FILE", value_parser = path())]
    gif: Option<PathBuf>,
    /// It needs the program ffmpeg
    #[arg(long, value_name = "FILE", value_parser = path())]
    mp4: Option<PathBuf>,
}

fn positive_seconds(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|seconds| (1e-3..=1000.0).contains(seconds)).ok_or("must be from 0.001 to 1000")
}

pub fn render(Render { policy, file, size, seed, seconds, set }: Render, host: MaybeHost) -> Result<()> {
    let (path, format, kind) = match file.gif {
        Some(path) => (path, Format::Gif, OutputKind::Gif),
        None => (file.mp4.expect("clap requires one of the two"), Format::Mp4, OutputKind::Mp4),
    };
    let run = SavedRun::open_hosted(&policy.run, &[set, assignments([("seed", &seed)])].concat(), host)?;
    let (bytes, steps, earned) = if let Some(host) = &run.host {
        ensure!(size.is_none(), "a Python environment draws at its own size, so `--size` would have no effect");
        let filmed = crate::host::film(host.as_ref(), &run, policy.which(), seconds, format)?;
        let film = Film::of_pictures(&filmed.pictures, filmed.size, filmed.frame_seconds, format);
        (film.encode()?, filmed.steps, filmed.earned)
    } else {
        let (scenes, earned) = run.play(policy.which(), seconds)?;
        (Film::of_scenes(&scenes, size.unwrap_or_default(), format).encode()?, scenes.len(), earned)
    };
    write_output(&path, kind, &bytes)?;
    Ok(writeln!(stdout(), "Saved {}: {steps} steps with a return of {earned:.1}", path.display())?)
}
