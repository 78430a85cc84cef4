//! A film as a GIF with one palette.

use color_quant::NeuQuant;
use gif::{Encoder, EncodingError, Frame, Repeat};
use rayon::prelude::*;

use crate::film::Film;
use crate::picture::Colour;

/// Bits of each channel by which a colour finds its place in the palette.
const BITS: usize = 6;
/// The palette is made from so many frames.
const SAMPLED_FRAMES: usize = 4;

pub(crate) fn encode(film: &Film) -> Result<Vec<u8>, EncodingError> {
    let sampled = (0..film.frames).into_par_iter().step_by(film.frames.div_ceil(SAMPLED_FRAMES));
    let samples = sampled.flat_map_iter(&film.picture).flat_map_iter(|[red, green, blue]| [red, green, blue, 255]);
    let palette = NeuQuant::new(5, 256, &samples.collect::<Vec<u8>>());
    let channel = |cell: usize, place: usize| ((cell >> (BITS * place) << (8 - BITS)) + 2) as u8;
    let nearest = |cell| palette.index_of(&[channel(cell, 2), channel(cell, 1), channel(cell, 0), 255]) as u8;
    let table: Vec<u8> = (0..1 << (3 * BITS)).into_par_iter().map(nearest).collect();

    let [width, height] = [film.size.width as u16, film.size.height as u16];
    // A GIF counts time in hundredths of a second.
    let hundredths = |frames: usize| (100.0 * frames as f64 * film.frame_seconds).round() as u64;
    let frame = |index: usize| {
        let cell =
            |colour: Colour| colour.iter().fold(0, |cell, &channel| cell << BITS | usize::from(channel >> (8 - BITS)));
        let pixels: Vec<u8> = (film.picture)(index).into_iter().map(|colour| table[cell(colour)]).collect();
        let mut frame = Frame::from_indexed_pixels(width, height, pixels, None);
        frame.delay = (hundredths(index + 1) - hundredths(index)).try_into().unwrap_or(u16::MAX);
        frame.make_lzw_pre_encoded();
        frame
    };
    let frames: Vec<Frame> = (0..film.frames).into_par_iter().map(frame).collect();
    let mut encoder = Encoder::new(Vec::new(), width, height, &palette.color_map_rgb())?;
    encoder.set_repeat(Repeat::Infinite)?;
    frames.iter().try_for_each(|frame| encoder.write_lzw_pre_encoded_frame(frame))?;
    encoder.into_inner()
}
