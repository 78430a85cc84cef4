//! Sweeps and folds. Their sums have a fixed order, so results do not depend on the number of threads.

use std::hash::{Hash, Hasher};

use fdual_scalar::{Expr, Mask, Program, Word};

use crate::access::{Accesses, Span, Steps};
use crate::error::PlanError;
use crate::keyed::Keyed;
use crate::memory::Memory;
use crate::network::Network;
use crate::place::Place;
use crate::routine::{Io, Routine};
use crate::row_copy::RowCopy;

/// Words from the host that may change each time that a sweep is run.
pub type Arguments = [u32; 3];

/// Where in a [`Sweep`] a routine is running.
#[derive(Clone, Copy)]
pub struct Position {
    pub lane: Word,
    pub step: Word,
    pub arguments: [Word; 3],
}

/// A piece of work that takes no arguments.
#[derive(Clone, Debug)]
pub enum Work {
    Sweep(Keyed<Sweep>),
    Fold(Keyed<Fold>),
}

impl From<Keyed<Sweep>> for Work {
    fn from(sweep: Keyed<Sweep>) -> Self {
        Self::Sweep(sweep)
    }
}

impl From<Keyed<Fold>> for Work {
    fn from(fold: Keyed<Fold>) -> Self {
        Self::Fold(fold)
    }
}

/// Work in which each lane goes through the steps in order, and through all stages at each step.
#[derive(Debug)]
pub struct Sweep {
    /// The identity of the memory that it was checked against.
    pub(crate) memory: u64,
    pub(crate) lanes: usize,
    pub(crate) steps: usize,
    pub(crate) stages: Vec<Stage>,
    /// The stages again, as each of a GPU's kernels has them.
    pub(crate) parts: Vec<Keyed<Vec<Stage>>>,
}

/// A part of a sweep's step.
#[derive(Clone, Debug, Hash)]
#[expect(clippy::large_enum_variant, reason = "a sweep has a handful of stages")]
pub enum Stage {
    Routine(Keyed<Routine>),
    Forward(Forward),
    Copy(Keyed<RowCopy>),
}

impl From<RowCopy> for Stage {
    fn from(copy: RowCopy) -> Self {
        Self::Copy(Keyed::new(copy))
    }
}

/// A network's outputs for each lane.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Forward {
    pub network: Keyed<Network>,
    /// See [`Network::padded_inputs`].
    pub inputs: Place,
    /// Fields that lie side by side.
    pub outputs: Place,
    /// Where this is zero, the outputs are arbitrary.
    pub only_if: Option<Place>,
}

impl Stage {
    pub fn routine(memory: &Memory, body: impl FnOnce(&mut Io, Position)) -> Result<Self, PlanError> {
        let routine = Routine::new(memory, 5, |io| {
            let [lane, step, arguments @ ..]: [Word; 5] =
                std::array::from_fn(|index| Word::from_bits(Expr::input(index)));
            body(io, Position { lane, step, arguments });
            Vec::new()
        });
        routine.map(Self::Routine)
    }

    /// Its program, if it is a routine.
    pub fn program(&self) -> Option<&Program> {
        if let Self::Routine(routine) = self { Some(&routine.program) } else { None }
    }

    pub(crate) fn network(&self) -> Option<&Keyed<Network>> {
        if let Self::Forward(forward) = self { Some(&forward.network) } else { None }
    }

    /// An estimate of what one lane performs at one step.
    pub(crate) fn expected_operations(&self) -> usize {
        match self {
            Self::Routine(routine) => routine.expected_operations,
            Self::Forward(forward) => forward.network.size(),
            Self::Copy(copy) => 2 * copy.fields(),
        }
    }

    fn accesses(&self, memory: &Memory, span: Span) -> Result<Accesses, PlanError> {
        let Forward { network, inputs, outputs, only_if } = match self {
            Self::Routine(routine) => return Ok(routine.accesses()),
            Self::Copy(copy) => return copy.accesses(memory, span),
            Self::Forward(forward) => forward,
        };
        let inputs = network.input_rows(memory, *inputs)?;
        network.check_outputs(memory, *outputs)?;
        // Every lane reads all parameters, so they stand as one lane that all share.
        let loads = [inputs, network.parameters.in_lane(0)].into_iter().chain(*only_if).collect();
        Ok(Accesses { loads, stores: vec![*outputs] })
    }
}

impl Sweep {
    pub fn new(memory: &Memory, span: Span, stages: Vec<Stage>) -> Result<Keyed<Self>, PlanError> {
        Self::in_parts(memory, span, vec![stages])
    }

    /// A sweep whose stages are cut into parts. On a GPU each part is a kernel, which is compiled once for all sweeps
    /// that have it. Where there are several parts, each step of each is a launch.
    pub fn in_parts(memory: &Memory, span: Span, parts: Vec<Vec<Stage>>) -> Result<Keyed<Self>, PlanError> {
        let stages = parts.concat();
        let parts = parts.into_iter().map(Keyed::new).collect();
        let mut all = Accesses::default();
        for stage in &stages {
            let Accesses { loads, stores } = stage.accesses(memory, span)?;
            all.loads.extend(loads);
            all.stores.extend(stores);
        }
        all.check(memory, span, Steps::InOrder)?;
        Ok(Keyed::new(Self { memory: memory.identity(), lanes: span.lanes, steps: span.steps, stages, parts }))
    }

    /// A sweep whose one stage is a routine.
    pub fn of(memory: &Memory, span: Span, body: impl FnOnce(&mut Io, Position)) -> Result<Keyed<Self>, PlanError> {
        Self::new(memory, span, vec![Stage::routine(memory, body)?])
    }

    pub fn span(&self) -> Span {
        Span { lanes: self.lanes, steps: self.steps }
    }

    /// The programs of its routines.
    pub fn programs(&self) -> impl Iterator<Item = &Program> {
        self.stages.iter().filter_map(Stage::program)
    }
}

impl Hash for Sweep {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.span(), &self.parts).hash(state);
    }
}

/// Work that sums what `terms` returns over the lanes, and gives the sums to `finish`, which runs in one lane. It does
/// so for each step apart.
#[derive(Debug)]
pub struct Fold {
    /// The identity of the memory that it was checked against.
    pub(crate) memory: u64,
    pub(crate) lanes: usize,
    pub(crate) steps: usize,
    pub(crate) terms: Keyed<Routine>,
    /// If this returns a value, both are repeated while that holds.
    pub(crate) finish: Keyed<Routine>,
}

impl Fold {
    pub fn once(
        memory: &Memory,
        span: Span,
        terms: impl FnOnce(&mut Io) -> Vec<Expr>,
        finish: impl FnOnce(&mut Io, Vec<Expr>),
    ) -> Result<Keyed<Self>, PlanError> {
        let terms = Routine::new(memory, 0, terms)?;
        let finish = Routine::new(memory, terms.returned(), |io| {
            finish(io, io.given());
            Vec::new()
        })?;
        Self::of_routines(memory, span, terms, finish)
    }

    /// A fold that is repeated while the mask that `finish` returns holds.
    pub fn until_done(
        memory: &Memory,
        span: Span,
        terms: impl FnOnce(&mut Io) -> Vec<Expr>,
        finish: impl FnOnce(&mut Io, Vec<Expr>) -> Mask<Expr>,
    ) -> Result<Keyed<Self>, PlanError> {
        let terms = Routine::new(memory, 0, terms)?;
        let finish = Routine::new(memory, terms.returned(), |io| vec![finish(io, io.given()).0])?;
        Self::of_routines(memory, span, terms, finish)
    }

    pub(crate) fn of_routines(
        memory: &Memory,
        span: Span,
        terms: Keyed<Routine>,
        finish: Keyed<Routine>,
    ) -> Result<Keyed<Self>, PlanError> {
        let of_terms = terms.accesses();
        let mut of_both = finish.accesses();
        let one_lane = Span { lanes: 1, ..span };
        of_terms.check(memory, span, Steps::Concurrent)?;
        of_both.check(memory, one_lane, Steps::Concurrent)?;
        // One step may be finishing while another sums its terms.
        of_both.loads.extend(of_terms.loads);
        of_both.stores.extend(of_terms.stores);
        of_both.check_races(memory, one_lane, Steps::Concurrent)?;
        Ok(Keyed::new(Self { memory: memory.identity(), lanes: span.lanes, steps: span.steps, terms, finish }))
    }

    pub(crate) fn repeats(&self) -> bool {
        self.finish.returned() > 0
    }
}

impl Hash for Fold {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.lanes, self.steps, &self.terms, &self.finish).hash(state);
    }
}
