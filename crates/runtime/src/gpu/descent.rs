//! From partial gradients to a step of Adam. One launch adds them up in a fixed order, and the next, which knows the
//! whole gradient's norm, moves the parameters and rounds them for the matrix units. Where there is little to add up,
//! one cube for each network does both in one launch.

#![expect(clippy::needless_range_loop, reason = "a kernel has no iterators")]

use cubecl::prelude::*;
use cubecl::server::Handle;

use super::launcher::{Launcher, most_units};
use super::limits::UNITS;
use super::minibatch::{CurrentMinibatch, Row, read_minibatch};
use super::routine::{Cursor, address, run};
use super::sums::{contribute, room, total};
use crate::adam::{AdamSchedule, AdamState, clip_factor};
use crate::fit::{Fit, FitOptions, Objective};
use crate::keyed::Keyed;
use crate::memory::{Lifetime, Memory};
use crate::place::{Place, Strides};
use crate::routine::Routine;
use crate::shape::Shape;

/// The entry of the table of addresses that stands for no address.
const NOWHERE: u32 = u32::MAX;
/// The table has so many addresses for each parameter: that of its partial gradients, and those of its two copies.
const ADDRESS_WORDS: usize = 3;
/// One cube reads so many floats in about the time that a further launch takes.
const MAX_FLOATS_IN_ONE_CUBE: usize = 1 << 17;

/// Whether one cube adds up so many parts of a gradient of `size` parameters.
pub(super) fn fits_one_cube(parts: usize, size: usize) -> bool {
    parts * size <= MAX_FLOATS_IN_ONE_CUBE
}

/// What one launch does of a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Phase {
    AddUp,
    Descend,
    Both,
}

/// Sums of each network's gradient over parts of a minibatch.
#[derive(Clone, Debug, Hash)]
pub(super) struct Partials {
    /// Each network's place, which has a row for each part.
    pub places: Vec<Strides>,
    pub parts: usize,
}

impl Partials {
    /// Declares a buffer for each network, whose rows have these lengths.
    pub fn new(memory: &mut Memory, parts: usize, lengths: impl Iterator<Item = usize>) -> Self {
        let declare =
            |length| memory.declare("partial gradients", Shape::row(length).for_lanes(parts), Lifetime::Scratch);
        Self { places: lengths.map(declare).map(Place::strides).collect(), parts }
    }
}

/// Where the kernels that differentiate have one parameter. Padding has no such addresses.
pub(super) struct ParameterAddresses {
    /// Its offset in the network's buffer.
    pub parameter: usize,
    /// Its offset in a partial gradient.
    pub gradient: usize,
    /// Where it has float16 copies in the instance's memory, counted in those.
    pub copies: Option<[usize; 2]>,
}

/// One network's part in the kernel.
#[derive(Debug, Hash)]
struct NetworkDescent {
    /// The lanes of its buffers.
    size: usize,
    /// Where its `[ADDRESS_WORDS][size]` start in the table of addresses.
    first_address: usize,
    partials: Strides,
    parameters: Strides,
    gradient: Strides,
    /// Each cube's sum of the gradient's squares.
    squares: Strides,
    norm: Strides,
    /// It is given the norm and the schedule, and returns the parameter.
    adam: Keyed<Routine>,
}

/// How the kernel is launched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct DescentShape {
    /// The cubes of each network.
    cubes: usize,
    units: usize,
    parts: usize,
    has_copies: bool,
}

pub(super) struct Descent {
    networks: Vec<Keyed<NetworkDescent>>,
    shape: DescentShape,
    addresses: Handle,
    address_count: usize,
}

fn adam_routine(memory: &Memory, options: &FitOptions, objective: &Objective, gradient: Place) -> Keyed<Routine> {
    let routine = Routine::new(memory, 3, |io| {
        let [norm, step_size, correction] = io.given()[..] else { unreachable!("it is given three values") };
        let clipped = io.load(gradient) * clip_factor(norm, io.load(options.max_gradient_norm));
        let step_size = objective.rate_factors.iter().fold(step_size, |size, &factor| size * io.load(factor));
        let state = AdamState {
            parameter: io.load(objective.network.parameters),
            first_moment: io.load(objective.first_moments),
            second_moment: io.load(objective.second_moments),
        };
        let next = state.after_step(clipped, AdamSchedule { step_size, correction });
        io.store(objective.network.parameters, next.parameter);
        io.store(objective.first_moments, next.first_moment);
        io.store(objective.second_moments, next.second_moment);
        vec![next.parameter]
    });
    routine.expect("the fit has checked its places")
}

impl Descent {
    /// `addresses` gives those of the parameters of the objective with that number.
    pub fn new(
        memory: &mut Memory,
        fit: &Fit,
        client: &Client,
        partials: &Partials,
        addresses: impl Fn(usize) -> Vec<ParameterAddresses>,
    ) -> Self {
        let largest = fit.largest_network();
        let mut shape = DescentShape {
            cubes: largest.div_ceil(UNITS).min(UNITS),
            units: UNITS,
            parts: partials.parts,
            has_copies: false,
        };
        if fits_one_cube(partials.parts, largest) {
            shape.cubes = 1;
            shape.units = most_units(client).min(largest.next_multiple_of(UNITS));
        }
        let mut table = Vec::new();
        let mut networks = Vec::new();
        for (index, objective) in fit.objectives.iter().enumerate() {
            let size = objective.network.padded_size();
            let first_address = table.len();
            table.resize(first_address + ADDRESS_WORDS * size, NOWHERE);
            for ParameterAddresses { parameter, gradient, copies } in addresses(index) {
                shape.has_copies |= copies.is_some();
                for (word, address) in [gradient].into_iter().chain(copies.into_iter().flatten()).enumerate() {
                    table[first_address + word * size + parameter] = address as u32;
                }
            }
            let gradient = memory.declare("gradient", Shape::ONE.for_lanes(size), Lifetime::Scratch);
            let squares = memory.declare("gradient's squares", Shape::ONE.for_lanes(shape.cubes), Lifetime::Scratch);
            networks.push(Keyed::new(NetworkDescent {
                size,
                first_address,
                partials: partials.places[index],
                parameters: objective.network.parameters.strides(),
                gradient: gradient.strides(),
                squares: squares.strides(),
                norm: objective.gradient_norm.strides(),
                adam: adam_routine(memory, &fit.options, objective, gradient),
            }));
        }
        Self {
            networks,
            shape,
            addresses: client.create_from_slice(bytemuck::cast_slice(&table)),
            address_count: table.len(),
        }
    }

    fn addresses(&self) -> BufferArg {
        // SAFETY: the table has this many words.
        unsafe { BufferArg::from_raw_parts(self.addresses.clone(), self.address_count) }
    }

    pub fn step(&self, launcher: &Launcher, row: &Row) {
        let phases: &[Phase] = if self.shape.cubes == 1 { &[Phase::Both] } else { &[Phase::AddUp, Phase::Descend] };
        for &phase in phases {
            // SAFETY: it keeps to the fit's places and to the table's addresses, all of which lie in the memory.
            unsafe {
                descent_kernel::launch_unchecked(
                    &launcher.client,
                    launcher.grid(self.shape.cubes, self.networks.len()),
                    CubeDim::new_1d(self.shape.units as u32),
                    launcher.floats(),
                    launcher.halves(1),
                    self.addresses(),
                    row.table(),
                    launcher.size,
                    row.number,
                    self.networks.clone(),
                    self.shape,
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
                launcher.grid(self.shape.cubes, self.networks.len()),
                CubeDim::new_1d(self.shape.units as u32),
                launcher.floats(),
                launcher.halves(1),
                self.addresses(),
                launcher.size,
                self.networks.clone(),
                self.shape,
                launcher.half,
            );
        }
    }
}

/// `halves` is `memory` again. Neither reads what the other writes.
#[cube(launch_unchecked)]
#[expect(clippy::too_many_arguments, reason = "each buffer and scalar of a kernel is an argument")]
fn descent_kernel<H: Float>(
    memory: &mut [f32],
    halves: &mut [H],
    addresses: &[u32],
    table: &[u32],
    size: usize,
    number: usize,
    #[comptime] networks: Vec<Keyed<NetworkDescent>>,
    #[comptime] shape: DescentShape,
    #[comptime] phase: Phase,
    #[define(H)] _half: ElemType,
) {
    let minibatch = read_minibatch(table, number, size);
    let own_cube = Cursor { base: minibatch.base, lane: CUBE_POS_X as usize, step: 0 };
    let other_cube = Cursor { base: minibatch.base, lane: UNIT_POS as usize, step: 0 };
    let mut square = 0.0f32;
    #[unroll]
    for index in 0..comptime![networks.len()] {
        if CUBE_POS_Z as usize == index {
            if comptime![phase == Phase::Descend] {
                if other_cube.lane < shape.cubes {
                    square = memory[address(other_cube, comptime![networks[index].squares])];
                }
            } else {
                square = add_up(memory, addresses, minibatch, comptime![networks[index].clone()], shape);
            }
        }
    }
    let mut shared = Shared::<[f32]>::new_slice(comptime![room(1, shape.units)]);
    contribute(&mut shared, square, 0usize, shape.units);
    let squares = total(&shared, 0usize, shape.units);
    #[unroll]
    for index in 0..comptime![networks.len()] {
        if CUBE_POS_Z as usize == index {
            if comptime![phase == Phase::AddUp] {
                if UNIT_POS == 0 {
                    memory[address(own_cube, comptime![networks[index].squares])] = squares;
                }
            } else {
                descend(
                    memory,
                    halves,
                    addresses,
                    minibatch,
                    squares.sqrt(),
                    comptime![networks[index].clone()],
                    shape,
                );
            }
        }
    }
}

/// Stores the mean gradient of a unit's parameters, and returns the sum of its squares.
#[cube]
fn add_up(
    memory: &mut [f32],
    addresses: &[u32],
    minibatch: CurrentMinibatch,
    #[comptime] network: Keyed<NetworkDescent>,
    #[comptime] shape: DescentShape,
) -> f32 {
    let mut square = 0.0f32;
    for lane in range_stepped(ABSOLUTE_POS_X as usize, comptime![network.size], comptime![shape.cubes * shape.units]) {
        let source = addresses[comptime![network.first_address] + lane];
        let mut sum = 0.0f32;
        if source != NOWHERE {
            let first = minibatch.base + comptime![network.partials.offset] + source as usize;
            // Unrolled, all the loads are in flight at once.
            #[unroll]
            for part in 0..shape.parts {
                sum += memory[first + comptime![part * network.partials.per_lane]];
            }
        }
        let mean = sum / minibatch.count as f32;
        memory[address(Cursor { base: minibatch.base, lane, step: 0 }, comptime![network.gradient])] = mean;
        square += mean * mean;
    }
    square
}

/// Moves a unit's parameters, which are those that it added up. `norm` is that of the network's whole gradient.
#[cube]
fn descend<H: Float>(
    memory: &mut [f32],
    halves: &mut [H],
    addresses: &[u32],
    minibatch: CurrentMinibatch,
    norm: f32,
    #[comptime] network: Keyed<NetworkDescent>,
    #[comptime] shape: DescentShape,
) {
    if ABSOLUTE_POS_X == 0 {
        memory[minibatch.base + comptime![network.norm.offset]] = norm;
    }
    for lane in range_stepped(ABSOLUTE_POS_X as usize, comptime![network.size], comptime![shape.cubes * shape.units]) {
        let at = Cursor { base: minibatch.base, lane, step: 0 };
        let mut given = Sequence::new();
        given.push(norm);
        given.push(minibatch.step_size);
        given.push(minibatch.correction);
        let returned = run(memory, at, given, comptime![network.adam.clone()]);
        if shape.has_copies {
            copy(halves, addresses, at, returned[0], comptime![network.clone()]);
        }
    }
}

#[cube(launch_unchecked)]
fn refresh<H: Float>(
    memory: &[f32],
    halves: &mut [H],
    addresses: &[u32],
    size: usize,
    #[comptime] networks: Vec<Keyed<NetworkDescent>>,
    #[comptime] shape: DescentShape,
    #[define(H)] _half: ElemType,
) {
    #[unroll]
    for index in 0..comptime![networks.len()] {
        let network = comptime![networks[index].clone()];
        if CUBE_POS_Z as usize == index {
            let stride = comptime![shape.cubes * shape.units];
            for lane in range_stepped(ABSOLUTE_POS_X as usize, comptime![network.size], stride) {
                let at = Cursor { base: CUBE_POS_Y as usize * size, lane, step: 0 };
                let parameter = memory[address(at, comptime![network.parameters])];
                copy(halves, addresses, at, parameter, comptime![network.clone()]);
            }
        }
    }
}

/// Writes a parameter's float16 copies, if it has any.
#[cube]
fn copy<H: Float>(
    halves: &mut [H],
    addresses: &[u32],
    at: Cursor,
    parameter: f32,
    #[comptime] network: Keyed<NetworkDescent>,
) {
    #[unroll]
    for word in 1..ADDRESS_WORDS {
        let target = addresses[comptime![network.first_address + word * network.size] + at.lane];
        if target != NOWHERE {
            halves[2 * at.base + target as usize] = H::cast_from(parameter);
        }
    }
}
