//! A film as an MP4, which the program `ffmpeg` encodes.

use std::io::{self, Write};
use std::process::{Command, Stdio};

use rayon::prelude::*;

use crate::film::{Film, Size};

/// What is said of the input, and of the output. Most players need this format of pixels, which needs even sides.
const INPUT: &str = "-loglevel error -f rawvideo -pixel_format rgb24";
const OUTPUT: &str = "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2 -pix_fmt yuv420p -movflags +faststart";

pub(crate) fn encode(film: &Film) -> io::Result<Vec<u8>> {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("film.mp4");
    let Size { width, height } = film.size;
    let mut command = Command::new("ffmpeg");
    command.args(INPUT.split(' ')).args(["-video_size", &format!("{width}x{height}")]);
    command.args(["-framerate", &film.frame_seconds.recip().to_string(), "-i", "-"]);
    command.args(OUTPUT.split(' ')).arg(&file).stdin(Stdio::piped());
    let missing = |cause| io::Error::other(format!("an MP4 needs the program `ffmpeg`, which did not start: {cause}"));
    let mut ffmpeg = command.spawn().map_err(missing)?;

    let mut input = ffmpeg.stdin.take().expect("it is piped");
    let numbers: Vec<usize> = (0..film.frames).collect();
    let written = numbers.chunks(2 * rayon::current_num_threads()).try_for_each(|chunk| {
        let pictures: Vec<_> = chunk.par_iter().map(|&index| (film.picture)(index)).collect();
        pictures.iter().try_for_each(|picture| input.write_all(picture.as_flattened()))
    });
    drop(input);
    let status = ffmpeg.wait()?;
    if !status.success() || written.is_err() {
        return Err(io::Error::other(format!("`ffmpeg` could not encode the film: {status}")));
    }
    std::fs::read(file)
}
