//! What it costs to hand work out to the CPU's threads, which decides how small a piece of work may be.
//!
//!     cargo bench --bench hand_out
//!
//! As in training, a thread of the pool works alone for a pause, and then hands out a piece for each thread. The cost is
//! the time until all are done, less that of one piece. In a long pause the other threads fall asleep.

use std::time::{Duration, Instant};

use rayon::prelude::*;

const ROUNDS: usize = 1001;
const PIECE_MICROS: [u64; 4] = [0, 10, 50, 200];
const PAUSE_MICROS: [u64; 3] = [0, 20, 500];

fn work_for(duration: Duration) {
    let start = Instant::now();
    while start.elapsed() < duration {}
}

fn median_cost(piece: Duration, pause: Duration) -> Duration {
    let round = |_| {
        work_for(pause);
        let start = Instant::now();
        (0..rayon::current_num_threads()).into_par_iter().for_each(|_| work_for(piece));
        start.elapsed() - piece
    };
    let mut costs: Vec<Duration> = rayon::scope(|_| (0..ROUNDS).map(round).collect());
    costs.sort();
    costs[ROUNDS / 2]
}

fn main() {
    let pauses = PAUSE_MICROS.map(|pause| format!("After a pause of {pause} µs"));
    println!("| Piece, on each of {} threads | {} |", rayon::current_num_threads(), pauses.join(" | "));
    println!("|---|{}", "--:|".repeat(pauses.len()));
    for piece in PIECE_MICROS {
        let cost = |pause| median_cost(Duration::from_micros(piece), Duration::from_micros(pause));
        let cells = PAUSE_MICROS.map(|pause| format!("{:.1} µs", cost(pause).as_secs_f64() * 1e6));
        println!("| {piece} µs | {} |", cells.join(" | "));
    }
}
