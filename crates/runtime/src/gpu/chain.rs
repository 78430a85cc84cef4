//! Small sweeps and folds that follow each other, as one launch. One cube for each instance does them in turn, with a
//! barrier where a launch would have ended. Each gives the same bits as it would alone.

use cubecl::prelude::*;

use super::fold::{self, in_one_cube};
use super::launcher::Launcher;
use super::limits::UNITS;
use super::routine::{Cursor, position, run};
use super::sums::room;
use crate::keyed::Keyed;
use crate::routine::Routine;
use crate::work::{Arguments, Fold, Stage, Sweep};

/// A sweep with more lanes times steps than this is done sooner by many cubes.
const MAX_SWEEP_SAMPLES: usize = 8192;
/// A longer routine would take more registers than a large cube has.
const MAX_SWEEP_OPERATIONS: usize = 500;
/// A fold with more steps than this is done sooner by a cube for each.
const MAX_FOLD_STEPS: usize = 2;
/// Bounds the length of a kernel.
const MAX_LINKS: usize = 8;

/// One piece of work in a chain.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Link {
    Sweep(RoutineSweep),
    /// A fold, and the units that share its lanes.
    Fold(Keyed<Fold>, usize),
}

/// A sweep of one routine, whose arguments are zero.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct RoutineSweep {
    lanes: usize,
    steps: usize,
    routine: Keyed<Routine>,
}

impl Link {
    /// The link for a sweep, unless it needs a launch of its own.
    pub fn of_sweep(sweep: &Sweep, arguments: Arguments) -> Option<Self> {
        let [Stage::Routine(routine)] = &sweep.stages[..] else { return None };
        let small =
            sweep.lanes * sweep.steps <= MAX_SWEEP_SAMPLES && routine.expected_operations <= MAX_SWEEP_OPERATIONS;
        let link = || Self::Sweep(RoutineSweep { lanes: sweep.lanes, steps: sweep.steps, routine: routine.clone() });
        (small && arguments == [0; 3]).then(link)
    }

    /// The link for a fold, unless it needs launches of its own.
    pub fn of_fold(fold: &Keyed<Fold>, launcher: &Launcher) -> Option<Self> {
        let small = fold.steps <= MAX_FOLD_STEPS && fold::fits_one_cube(fold);
        small.then(|| Self::Fold(fold.clone(), fold::units(fold, &launcher.client)))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Chain {
    links: Vec<Link>,
}

impl Chain {
    /// Launches a fold as one cube, however long it is. Unlike a spread fold, it takes no buffer, so it can be
    /// replayed.
    pub fn launch_alone(fold: &Keyed<Fold>, launcher: &Launcher) {
        Self { links: vec![Link::Fold(fold.clone(), fold::units(fold, &launcher.client))] }.launch(launcher);
    }

    /// Adds a link, after launching those before it if they are many.
    pub fn push(&mut self, link: Link, launcher: &Launcher) {
        if self.links.len() == MAX_LINKS {
            self.launch(launcher);
        }
        self.links.push(link);
    }

    /// Launches the links, if there are any, and leaves none.
    pub fn launch(&mut self, launcher: &Launcher) {
        if self.links.is_empty() {
            return;
        }
        let units = CubeDim::new_1d(self.units() as u32);
        let chain = std::mem::take(self);
        // SAFETY: the kernel keeps to each link's lanes and steps, whose places lie in the memory.
        unsafe {
            chain_kernel::launch_unchecked(
                &launcher.client,
                launcher.grid(1, 1),
                units,
                launcher.floats(),
                launcher.size,
                chain,
            );
        }
    }

    /// The units of its cube.
    fn units(&self) -> usize {
        let wanted = |link: &Link| match link {
            Link::Sweep(_) => UNITS,
            Link::Fold(_, units) => *units,
        };
        self.links.iter().map(wanted).max().unwrap_or(1)
    }

    /// The floats of shared memory that its folds take turns to use.
    fn room(&self) -> usize {
        let wanted = |link: &Link| match link {
            Link::Sweep(_) => 1,
            Link::Fold(fold, units) => room(fold.terms.returned(), *units),
        };
        self.links.iter().map(wanted).max().unwrap_or(1)
    }
}

#[cube(launch_unchecked)]
fn chain_kernel(memory: &mut [f32], size: usize, #[comptime] chain: Chain) {
    let base = CUBE_POS_Y as usize * size;
    let mut shared = Shared::<[f32]>::new_slice(comptime![chain.room()]);
    let mut again = Shared::<[f32]>::new_slice(1usize);
    #[unroll]
    for index in 0..comptime![chain.links.len()] {
        match comptime![chain.links[index].clone()] {
            Link::Sweep(sweep) => {
                for lane in range_stepped(UNIT_POS as usize, comptime![sweep.lanes], comptime![chain.units()]) {
                    for step in 0..comptime![sweep.steps] {
                        let at = Cursor { base, lane, step };
                        let given = position(at, (0u32.runtime(), 0u32.runtime(), 0u32.runtime()));
                        run(memory, at, given, comptime![sweep.routine.clone()]);
                    }
                }
                sync_storage();
            }
            Link::Fold(fold, units) => {
                for step in 0..comptime![fold.steps] {
                    let at = Cursor { base, lane: 0, step };
                    in_one_cube(memory, &mut shared, &mut again, at, comptime![fold.clone()], units);
                }
            }
        }
    }
}
