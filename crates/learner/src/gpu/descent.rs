//! From partial gradients to a step of Adam. One launch adds them up in a fixed order, and the next, which knows the
//! whole gradient's norm, moves the parameters and rounds them for the matrix units. Where there is little to add up, one
//! cube for each network does both in one launch.

use cubecl::prelude::*;
use cubecl::server::Handle;

use super::UNITS;
use super::launcher::{Launcher, most_units};
use super::minibatch::{Row, Work, read_work};
use super::routine::{Cursor, address, run};
use super::sums::{contribute, room, total};
use crate::adam;
use crate::memory::{Allocator, Place};
use crate::routine::{Keyed, Routine};
use crate::work::{Fit, STATISTICS};

const NOWHERE: u32 = u32::MAX;
const ROUTE_WORDS: usize = 3;
/// One cube reads so many floats in about the time that a further launch takes.
const MAX_FLOATS_IN_ONE_CUBE: usize = 1 << 17;

/// Whether one cube adds up so many parts of a gradient of `width` parameters.
pub(super) fn fits_one_cube(parts: usize, width: usize) -> bool {
    parts * width <= MAX_FLOATS_IN_ONE_CUBE
}

/// What one launch does of a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Phase {
    AddUp,
    Descend,
    Both,
}

/// Sums of the gradient over parts of a minibatch.
#[derive(Clone, Copy, Debug, Hash)]
pub(super) struct Partials {
    /// A step for each network, and a lane for each part.
    pub place: Place,
    pub parts: usize,
}

/// How a parameter is tied to the kernels that differentiate. Padding has no route.
pub(super) struct Route {
    pub parameter: usize,
    /// Its offset in a partial gradient.
    pub gradient: usize,
    /// Where it has float16 copies in the agent's memory, counted in those.
    pub copies: Option<[usize; 2]>,
}

#[derive(Debug, Hash)]
struct Plan {
    partials: Partials,
    width: usize,
    /// For each network.
    cubes: usize,
    units: usize,
    has_copies: bool,
    parameters: Place,
    gradient: Place,
    /// Each cube's sum of the gradient's squares.
    squares: Place,
    norm: Place,
    /// It is given the norm and the schedule, and returns the parameter.
    adam: Keyed<Routine>,
}

pub(super) struct Descent {
    plan: Keyed<Plan>,
    /// `[network][ROUTE_WORDS][width]`
    routes: Handle,
}

impl Descent {
    pub fn new(
        memory: &mut Allocator,
        fit: &Fit,
        client: &Client,
        partials: Partials,
        routes: impl Fn(usize) -> Vec<Route>,
    ) -> Self {
        let width = fit.width;
        let (cubes, units) = match fits_one_cube(partials.parts, width) {
            true => (1, most_units(client).min(width.next_multiple_of(UNITS))),
            false => (width.div_ceil(UNITS).min(UNITS), UNITS),
        };
        let (mut table, mut has_copies) = (vec![NOWHERE; 2 * ROUTE_WORDS * width], false);
        for (network, table) in table.chunks_mut(ROUTE_WORDS * width).enumerate() {
            for Route { parameter, gradient, copies } in routes(network) {
                has_copies |= copies.is_some();
                for (word, value) in [gradient].into_iter().chain(copies.into_iter().flatten()).enumerate() {
                    table[word * width + parameter] = value as u32;
                }
            }
        }
        let (gradient, squares) = (memory.table(2, width), memory.table(2, cubes));
        let adam = Routine::new(3, |io| {
            let (given, places) = (io.given(), [fit.parameters, fit.first_moments, fit.second_moments]);
            let clipped = io.load(gradient) * adam::clip_factor(given[0], io.load(fit.max_gradient_norm));
            let schedule = [given[1] * io.load(fit.rate_factor), given[2]];
            let next = adam::step(places.map(|place| io.load(place)), clipped, schedule);
            io.store_all(places, next);
            vec![next[0]]
        });
        let norm = Place { step_stride: Fit::SUMMARY_WIDTH as isize, ..fit.summary.plus(STATISTICS) };
        let parameters = fit.parameters;
        let plan =
            Keyed::new(Plan { partials, width, cubes, units, has_copies, parameters, gradient, squares, norm, adam });
        Self { plan, routes: client.create_from_slice(bytemuck::cast_slice(&table)) }
    }

    fn routes(&self) -> BufferArg {
        // SAFETY: the table has this many words.
        unsafe { BufferArg::from_raw_parts(self.routes.clone(), 2 * ROUTE_WORDS * self.plan.width) }
    }

    pub fn step(&self, launcher: &Launcher, row: &Row) {
        let phases: &[Phase] = if self.plan.cubes == 1 { &[Phase::Both] } else { &[Phase::AddUp, Phase::Descend] };
        for &phase in phases {
            // SAFETY: it keeps to the fit's places and to where the routes lead, all of which lie in the memory.
            unsafe {
                descent_kernel::launch_unchecked(
                    &launcher.client,
                    launcher.grid(self.plan.cubes, 2),
                    CubeDim::new_1d(self.plan.units as u32),
                    launcher.floats(),
                    launcher.halves(1),
                    self.routes(),
                    row.table(),
                    launcher.size,
                    row.number,
                    self.plan.clone(),
                    phase,
                    launcher.half,
                );
            }
        }
    }

    /// Brings the float16 copies up to date with parameters that the host wrote.
    pub fn refresh(&self, launcher: &Launcher) {
        // SAFETY: as in `step`.
        unsafe {
            refresh::launch_unchecked(
                &launcher.client,
                launcher.grid(self.plan.cubes, 2),
                CubeDim::new_1d(self.plan.units as u32),
                launcher.floats(),
                launcher.halves(1),
                self.routes(),
                launcher.size,
                self.plan.clone(),
                launcher.half,
            );
        }
    }
}

#[cube]
fn route(routes: &[u32], at: Cursor, #[comptime] word: usize, #[comptime] width: usize) -> u32 {
    routes[(at.step * ROUTE_WORDS + word) * width + at.lane]
}

/// `halves` is `memory` again. Neither reads what the other writes.
#[cube(launch_unchecked)]
#[expect(clippy::too_many_arguments, reason = "each buffer and scalar of a kernel is an argument")]
fn descent_kernel<H: Float>(
    memory: &mut [f32],
    halves: &mut [H],
    routes: &[u32],
    table: &[u32],
    size: usize,
    number: usize,
    #[comptime] plan: Keyed<Plan>,
    #[comptime] phase: Phase,
    #[define(H)] _half: ElemType,
) {
    let work = read_work(table, number, size);
    let (base, network, units) = (work.base, CUBE_POS_Z as usize, comptime![plan.units]);
    let mut square = 0.0f32;
    if comptime![phase == Phase::Descend] {
        let cube = Cursor { base, lane: UNIT_POS as usize, step: network };
        if cube.lane < comptime![plan.cubes] {
            square = memory[address(cube, comptime![plan.squares])];
        }
    } else {
        square = add_up(memory, routes, work, comptime![plan.clone()]);
    }
    let mut shared = Shared::<[f32]>::new_slice(comptime![room(1, units)]);
    contribute(&mut shared, square, 0usize, units);
    if comptime![phase == Phase::AddUp] {
        if UNIT_POS == 0 {
            let own = Cursor { base, lane: CUBE_POS_X as usize, step: network };
            memory[address(own, comptime![plan.squares])] = total(&shared, 0usize, units);
        }
    } else {
        descend(memory, halves, routes, work, total(&shared, 0usize, units).sqrt(), plan);
    }
}

/// Stores the mean gradient of a unit's parameters, and returns the sum of its squares.
#[cube]
fn add_up(memory: &mut [f32], routes: &[u32], work: Work, #[comptime] plan: Keyed<Plan>) -> f32 {
    let (base, step) = (work.base, CUBE_POS_Z as usize);
    let (width, partials) = comptime![(plan.width, plan.partials)];
    let mut square = 0.0f32;
    for lane in range_stepped(ABSOLUTE_POS_X as usize, width, comptime![plan.cubes * plan.units]) {
        let at = Cursor { base, lane, step };
        let source = route(routes, at, 0usize, width);
        let mut sum = 0.0f32;
        if source != NOWHERE {
            let first = address(Cursor { base, lane: 0, step }, partials.place) + source as usize;
            // Unrolled, all the loads are in flight at once.
            #[unroll]
            for part in 0..partials.parts {
                sum += memory[first + comptime![part * partials.place.lane_stride]];
            }
        }
        let mean = sum / work.count as f32;
        memory[address(at, comptime![plan.gradient])] = mean;
        square += mean * mean;
    }
    square
}

/// Moves a unit's parameters, which are those that it added up. `norm` is that of the network's whole gradient.
#[cube]
fn descend<H: Float>(
    memory: &mut [f32],
    halves: &mut [H],
    routes: &[u32],
    work: Work,
    norm: f32,
    #[comptime] plan: Keyed<Plan>,
) {
    let (base, step) = (work.base, CUBE_POS_Z as usize);
    if ABSOLUTE_POS_X == 0 {
        memory[address(Cursor { base, lane: 0, step }, comptime![plan.norm])] = norm;
    }
    for lane in range_stepped(ABSOLUTE_POS_X as usize, comptime![plan.width], comptime![plan.cubes * plan.units]) {
        let at = Cursor { base, lane, step };
        let mut given = Sequence::new();
        given.push(norm);
        given.push(work.step_size);
        given.push(work.correction);
        let returned = run(memory, at, given, comptime![plan.adam.clone()]);
        if comptime![plan.has_copies] {
            copy(halves, routes, at, returned[0], comptime![plan.width]);
        }
    }
}

#[cube(launch_unchecked)]
fn refresh<H: Float>(
    memory: &[f32],
    halves: &mut [H],
    routes: &[u32],
    size: usize,
    #[comptime] plan: Keyed<Plan>,
    #[define(H)] _half: ElemType,
) {
    for lane in range_stepped(ABSOLUTE_POS_X as usize, comptime![plan.width], comptime![plan.cubes * plan.units]) {
        let at = Cursor { base: CUBE_POS_Y as usize * size, lane, step: CUBE_POS_Z as usize };
        copy(halves, routes, at, memory[address(at, comptime![plan.parameters])], comptime![plan.width]);
    }
}

#[cube]
fn copy<H: Float>(halves: &mut [H], routes: &[u32], at: Cursor, parameter: f32, #[comptime] width: usize) {
    #[unroll]
    for word in 1..ROUTE_WORDS {
        let target = route(routes, at, word, width);
        if target != NOWHERE {
            halves[2 * at.base + target as usize] = H::cast_from(parameter);
        }
    }
}
