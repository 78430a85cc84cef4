//! The three kinds of work that a device must do, for every agent at once.
//!
//! No lane may write what another lane of the same piece of work reads or writes. Sums have a fixed order, so results
//! do not depend on the number of threads.

use std::ops::Range;

use fdual_scalar::{Expr, Mask, Word};

use crate::error::LearnerError;
use crate::memory::Place;
use crate::network::Network;
use crate::routine::{Io, Keyed, Routine};
use crate::settings::Precision;

/// Words from the host that may change between launches.
pub(crate) type Arguments = [u32; 3];

/// What a routine of a [`Sweep`] is given.
pub(crate) struct Position {
    pub lane: Word,
    pub step: Word,
    pub arguments: [Expr; 3],
}

/// Each lane goes through the steps in order, and through all stages at each step.
#[derive(Debug, Hash)]
pub(crate) struct Sweep {
    pub lanes: usize,
    pub steps: usize,
    pub stages: Vec<Stage>,
}

#[derive(Clone, Debug, Hash)]
pub(crate) enum Stage {
    Routine(Keyed<Routine>),
    Forward(Forward),
}

/// A lane's inputs, padded with zeros as the network's are, lie side by side, and so do its outputs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Forward {
    pub network: Keyed<Network>,
    pub inputs: Place,
    pub outputs: Place,
    /// Where this is zero, the outputs are arbitrary.
    pub only_if: Option<Place>,
}

impl Stage {
    pub fn routine(body: impl FnOnce(&mut Io, Position)) -> Self {
        Self::Routine(Routine::new(5, |io| {
            let given = io.given();
            let (lane, step) = (Word::from_bits(given[0]), Word::from_bits(given[1]));
            body(io, Position { lane, step, arguments: [given[2], given[3], given[4]] });
            Vec::new()
        }))
    }

    /// An estimate of what one lane performs at one step.
    pub fn expected_operations(&self) -> usize {
        match self {
            Self::Routine(routine) => routine.expected_operations,
            Self::Forward(forward) => forward.network.size(),
        }
    }
}

impl Sweep {
    pub fn new(lanes: usize, steps: usize, stages: Vec<Stage>) -> Keyed<Self> {
        Keyed::new(Self { lanes, steps, stages })
    }

    pub fn networks(&self) -> impl Iterator<Item = &Keyed<Network>> {
        self.stages.iter().filter_map(|stage| match stage {
            Stage::Routine(_) => None,
            Stage::Forward(forward) => Some(&forward.network),
        })
    }
}

/// For each step apart: sums what `terms` returns over the lanes, gives the sums to `finish`, which runs once, and
/// repeats both while `finish` returns true.
#[derive(Debug, Hash)]
pub(crate) struct Fold {
    pub lanes: usize,
    pub steps: usize,
    pub terms: Keyed<Routine>,
    pub finish: Keyed<Routine>,
    /// Whether `finish` may ever return true.
    pub repeats: bool,
}

impl Fold {
    fn new(
        [lanes, steps]: [usize; 2],
        terms: impl FnOnce(&mut Io) -> Vec<Expr>,
        finish: impl FnOnce(&mut Io, Vec<Expr>) -> Option<Mask<Expr>>,
    ) -> Keyed<Self> {
        let (terms, mut again) = (Routine::new(0, terms), None);
        let finish = Routine::new(terms.returned(), |io| {
            again = finish(io, io.given());
            vec![again.unwrap_or(false.into()).0]
        });
        Keyed::new(Self { lanes, steps, terms, finish, repeats: again.is_some() })
    }

    pub fn until_done(
        shape: [usize; 2],
        terms: impl FnOnce(&mut Io) -> Vec<Expr>,
        finish: impl FnOnce(&mut Io, Vec<Expr>) -> Mask<Expr>,
    ) -> Keyed<Self> {
        Self::new(shape, terms, |io, sums| Some(finish(io, sums)))
    }

    pub fn once(
        shape: [usize; 2],
        terms: impl FnOnce(&mut Io) -> Vec<Expr>,
        finish: impl FnOnce(&mut Io, Vec<Expr>),
    ) -> Keyed<Self> {
        Self::new(shape, terms, |io, sums| {
            finish(io, sums);
            None
        })
    }
}

/// How many diagnostics each loss returns.
pub(crate) const STATISTICS: usize = 3;

/// A network and its loss. The routine's lane is a sample. It is given the network's outputs for each view, and returns
/// the loss's derivatives by those, then by the network's extra parameters, and then its [`STATISTICS`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Objective {
    pub network: Keyed<Network>,
    pub loss: Keyed<Routine>,
    /// A sample's one or two rows of inputs.
    pub views: Vec<Place>,
}

/// Minibatch Adam on two networks that share nothing but their samples.
#[derive(Debug)]
pub(crate) struct Fit {
    pub objectives: [Objective; 2],
    pub samples: usize,
    pub largest_minibatch: usize,
    pub precision: Precision,
    pub max_gradient_norm: Place,
    /// Multiplies each minibatch's step size.
    pub rate_factor: Place,
    /// These three have a step for each network and a lane for each of `width` parameters.
    pub parameters: Place,
    pub first_moments: Place,
    pub second_moments: Place,
    pub width: usize,
    /// For each network, its statistics summed over the whole fit, and then its last gradient's norm.
    pub summary: Place,
}

impl Fit {
    pub const SUMMARY_WIDTH: usize = STATISTICS + 1;
}

/// One step of a [`Fit`].
#[derive(Clone, Debug)]
pub(crate) struct Minibatch {
    /// Positions in the order that `shuffle_key` gives the samples.
    pub positions: Range<usize>,
    pub shuffle_key: u32,
    /// See [`crate::adam::schedule`].
    pub schedule: [f32; 2],
}

/// Gives a range of each agent's memory, as it was when the read was asked for.
pub(crate) type Readback = Box<dyn FnOnce() -> Result<Vec<Vec<f32>>, LearnerError> + Send>;

/// Work is done in the order that it is asked for, but maybe later. Errors come with the next read.
pub(crate) trait Backend: Send {
    fn write(&mut self, agent: usize, offset: usize, values: &[f32]);
    fn read(&mut self, range: Range<usize>) -> Readback;
    fn sweep(&mut self, sweep: &Keyed<Sweep>, arguments: Arguments);
    fn fold(&mut self, fold: &Keyed<Fold>);
    fn fit(&mut self, fit: &Fit, minibatches: &[Minibatch]);
}
