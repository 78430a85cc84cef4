//! Minibatch Adam on any number of networks, which share nothing but their samples.

use std::ops::Range;

use fdual_scalar::Expr;
use serde::{Deserialize, Serialize};

use crate::access::{Span, Steps};
use crate::adam::AdamSchedule;
use crate::error::PlanError;
use crate::keyed::Keyed;
use crate::memory::{Lifetime, Memory};
use crate::network::{INPUT_ALIGN, Network};
use crate::place::Place;
use crate::routine::{Io, Routine};
use crate::shape::Shape;

/// How the networks multiply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Precision {
    /// Factors of 16 bits wherever they are faster: float16 on a GPU's matrix units, and bfloat16 in the larger hidden
    /// layers on a CPU that has fast products of those.
    Auto,
    /// Float16 factors on a GPU's matrix units, with float32 sums and weights. Other devices, and a fit in which a
    /// sample has two views, take float32.
    Mixed,
    Float32,
}

/// What a loss gives for one sample.
pub struct Loss {
    /// Its derivatives by the network's outputs for each view, and then by the network's extra parameters.
    pub derivatives: Vec<Expr>,
    /// Any values that the fit's tally wants the sums of.
    pub statistics: Vec<Expr>,
}

/// A network with its loss, and Adam's state for it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Objective {
    pub(crate) network: Keyed<Network>,
    /// A sample's one or two rows of inputs.
    pub(crate) views: Vec<Place>,
    /// The loss of the sample that is its lane. It is given the outputs for each view and then the minibatch's
    /// argument, and returns the fields of a [`Loss`].
    pub(crate) loss: Keyed<Routine>,
    pub first_moments: Place,
    pub second_moments: Place,
    /// The norm of the latest minibatch's mean gradient, before it was clipped.
    pub gradient_norm: Place,
    /// Values that multiply each minibatch's step size. There are none at first.
    pub rate_factors: Vec<Place>,
}

impl Objective {
    /// Each view is a row of inputs for each sample. `loss` is given the network's outputs for one view after another,
    /// and then the [`Minibatch::argument`]. Its lane is the sample.
    pub fn new(
        memory: &mut Memory,
        network: &Keyed<Network>,
        views: Vec<Place>,
        loss: impl FnOnce(&mut Io, &[Expr], Expr) -> Loss,
    ) -> Result<Self, PlanError> {
        let outputs = views.len() * network.outputs();
        let mut derivative_count = 0;
        let loss = Routine::new(memory, outputs + 1, |io| {
            let given = io.given();
            let Loss { derivatives, statistics } = loss(io, &given[..outputs], given[outputs]);
            derivative_count = derivatives.len();
            [derivatives, statistics].concat()
        })?;
        let name = &network.name;
        let has_all_derivatives = derivative_count == outputs + network.extras.len();
        if !has_all_derivatives || !(1..=2).contains(&views.len()) || !loss.stores.is_empty() {
            return Err(PlanError::Loss(name.clone()));
        }
        Ok(Self {
            first_moments: network.declare_alike(memory, "first_moments"),
            second_moments: network.declare_alike(memory, "second_moments"),
            gradient_norm: memory.declare(format!("{name}.gradient_norm"), Shape::ONE, Lifetime::Reported),
            rate_factors: Vec::new(),
            network: network.clone(),
            views,
            loss,
        })
    }

    /// How many statistics its loss returns.
    pub(crate) fn statistics(&self) -> usize {
        self.loss.returned() - self.views.len() * self.network.outputs() - self.network.extras.len()
    }

    /// The values that each step of Adam loads.
    fn scalars(&self, options: &FitOptions) -> impl Iterator<Item = Place> {
        self.rate_factors.iter().copied().chain([options.max_gradient_norm])
    }

    /// The buffers that a step of Adam writes.
    fn stepped(&self) -> [Place; 4] {
        [self.network.parameters, self.first_moments, self.second_moments, self.gradient_norm]
    }
}

/// What all objectives of a [`Fit`] share.
#[derive(Clone, Debug)]
pub struct FitOptions {
    pub samples: usize,
    pub largest_minibatch: usize,
    pub precision: Precision,
    /// The limit on the norm of each network's gradient.
    pub max_gradient_norm: Place,
    /// Whether the tally runs between each minibatch's gradients and its step, and not once after the last step.
    pub tallies_each_minibatch: bool,
}

/// Minibatch Adam on some objectives. See [`Executor::fit`](crate::Executor::fit).
#[derive(Debug)]
pub struct Fit {
    /// The identity of the memory that it was checked against.
    pub(crate) memory: u64,
    pub(crate) objectives: Vec<Objective>,
    pub(crate) options: FitOptions,
    /// It is given all objectives' statistics, summed over the samples since it last ran.
    pub(crate) tally: Keyed<Routine>,
}

impl Fit {
    /// `tally` runs in one lane. It is given each objective's statistics, summed over the samples since it last ran.
    ///
    /// # Panics
    /// If there is no objective.
    pub fn new(
        memory: &Memory,
        objectives: Vec<Objective>,
        options: FitOptions,
        tally: impl FnOnce(&mut Io, Vec<Vec<Expr>>),
    ) -> Result<Self, PlanError> {
        assert!(!objectives.is_empty(), "a fit needs an objective");
        let tally = Routine::new(memory, objectives.iter().map(Objective::statistics).sum(), |io| {
            let mut sums = io.given().into_iter();
            tally(
                io,
                objectives.iter().map(|objective| sums.by_ref().take(objective.statistics()).collect()).collect(),
            );
            Vec::new()
        })?;
        let mut of_one_lane = tally.accesses();
        of_one_lane.loads.extend(objectives.iter().flat_map(|objective| objective.scalars(&options)));
        of_one_lane.check(memory, Span::lanes(1), Steps::InOrder)?;
        let fit = Self { memory: memory.identity(), objectives, options, tally };
        (0..fit.objectives.len()).try_for_each(|index| fit.check_objective(memory, index))?;
        Ok(fit)
    }

    /// Each network is stepped while the others are still at work, so none may use what another's step writes.
    fn check_objective(&self, memory: &Memory, index: usize) -> Result<(), PlanError> {
        let objective = &self.objectives[index];
        let mut accesses = objective.loss.accesses();
        accesses.loads.extend(objective.scalars(&self.options));
        accesses.loads.extend(objective.stepped().map(|place| place.in_lane(0)));
        for &view in &objective.views {
            let rows = objective.network.input_rows(memory, view)?;
            if rows.offset() % INPUT_ALIGN + rows.strides().per_lane % INPUT_ALIGN != 0 {
                return Err(PlanError::Rows(memory.name(view).into()));
            }
            accesses.loads.push(rows);
        }
        accesses.check(memory, Span::lanes(self.options.samples), Steps::InOrder)?;

        let others = self.objectives.iter().enumerate().filter(|&(other, _)| other != index);
        let mut stepped_elsewhere = others.flat_map(|(_, other)| other.stepped());
        let shared = stepped_elsewhere.find(|stepped| accesses.loads.iter().any(|load| load.buffer == stepped.buffer));
        shared.map_or(Ok(()), |place| Err(PlanError::Race(memory.name(place).into())))
    }

    /// Whether its products may have factors of 16 bits. The gradients of a sample's two views may nearly cancel, which
    /// would magnify their rounding.
    pub(crate) fn may_round(&self) -> bool {
        let one_view = self.objectives.iter().all(|objective| objective.views.len() == 1);
        one_view && self.options.precision != Precision::Float32
    }

    /// The padded size of its largest network.
    pub(crate) fn largest_network(&self) -> usize {
        self.objectives.iter().map(|objective| objective.network.padded_size()).max().unwrap_or(0)
    }
}

/// One step of a [`Fit`].
#[derive(Clone, Debug)]
pub struct Minibatch {
    /// Its samples, as positions in the order that `shuffle_key` gives all samples.
    pub positions: Range<usize>,
    pub shuffle_key: u32,
    pub schedule: AdamSchedule<f32>,
    /// Any number, which each loss is given.
    pub argument: f32,
}
