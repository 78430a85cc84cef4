//! The f-dual actor-critic (Belousov & Peters 2018). It solves the dual for the temperature and the baseline, weights
//! each sample by equation (4), and fits the critic by equation (6) and the actor by equation (7).

use fdual_objectives::{DualProblem, Search, actor_loss, critic_loss, log_likelihood_loss};
use fdual_runtime::{Fold, Io, Lifetime, Memory, Place, PlanError, Shape, Span, Work};
use fdual_scalar::{Expr, Scalar, State};

use super::objectives::{ActorSample, AdvantageMoments, FitSums, Objectives, Weighed};
use crate::metrics::{DualMetrics, WEIGHT_BINS};
use crate::plan::layout::Layout;
use crate::plan::report::ReportBuilder;
use crate::settings::Settings;

#[derive(Clone, Copy)]
pub(super) struct FDual {
    problem: DualProblem,
    control_variate: bool,
    samples: usize,
    /// The agent's own ε or η.
    constraint: Place,
    advantage: Place,
    weight: Place,
    /// The state of the search for the dual variables.
    search: Place,
}

impl FDual {
    pub fn new(
        memory: &mut Memory,
        problem: DualProblem,
        settings: &Settings,
        layout: &Layout,
        weighed: Weighed,
    ) -> Self {
        let search_size = State::<f64>::scalars(&problem.start(0.0, 0.0, 1)).len();
        Self {
            problem,
            control_variate: settings.control_variate,
            samples: weighed.count,
            constraint: layout.scalars.step_limit,
            advantage: weighed.advantage,
            weight: weighed.coefficient,
            search: memory.declare("dual.search", Shape::row(search_size), Lifetime::Scratch),
        }
    }

    fn load_problem(&self, io: &mut Io) -> DualProblem<Expr> {
        self.problem.with_value(io.load(self.constraint))
    }

    fn load_search(&self, io: &mut Io) -> Search<Expr> {
        let mut search: Search<Expr> = self.problem.start(0.0.into(), 0.0.into(), 1);
        search.set_scalars(&io.load_all(self.search));
        search
    }
}

impl Objectives for FDual {
    fn begin_solving(&self, io: &mut Io, AdvantageMoments { mean, spread }: AdvantageMoments) {
        let search = self.load_problem(io).start(mean, spread, self.samples);
        io.store_all(self.search, &search.scalars());
    }

    fn solve(&self, memory: &Memory) -> Result<Vec<Work>, PlanError> {
        let terms = |io: &mut Io| self.problem.terms(&self.load_search(io), io.load(self.advantage)).to_vec();
        let rounds = Fold::until_done(memory, Span::lanes(self.samples), terms, |io, sums| {
            let mut search = self.load_search(io);
            let means = std::array::from_fn(|index| sums[index] / self.samples as f64);
            let again = self.load_problem(io).advance(&mut search, means);
            io.store_all(self.search, &search.scalars());
            again
        })?;
        Ok(vec![rounds.into()])
    }

    fn coefficient(&self, io: &mut Io, advantage: Expr) -> Expr {
        self.problem.weight(&self.load_search(io), advantage)
    }

    fn actor_loss(&self, _: &mut Io, ActorSample { log_prob, old_log_prob, coefficient: weight }: ActorSample) -> Expr {
        if self.control_variate {
            actor_loss(log_prob, old_log_prob, weight)
        } else {
            log_likelihood_loss(log_prob, weight)
        }
    }

    fn critic_loss(&self, io: &mut Io, value: Expr, target: Expr) -> Expr {
        critic_loss(&self.problem.divergence, &self.load_search(io).dual(), value, target)
    }

    fn report(&self, report: &mut ReportBuilder, _: &FitSums) {
        let own = *self;
        let divergence = own.problem.divergence;
        let temperature = report.value("temperature", move |io| own.load_search(io).dual().temperature);
        let baseline = report.value("baseline", move |io| own.load_search(io).dual().baseline);
        let weights = report.sum_over_samples("weights", move |io| io.load(own.weight));
        let squares = report.sum_over_samples("squared_weights", move |io| io.load(own.weight).square());
        let divergences = report.sum_over_samples("divergence", move |io| divergence.generator(io.load(own.weight)));
        let edges = bin_edges(divergence.max_weight());
        let count_below =
            |&edge: &f64| report.sum_over_samples("weights_below", move |io| io.load(own.weight).below(edge).0);
        let below_inner_edges: Vec<Place> = edges[..WEIGHT_BINS - 1].iter().map(count_below).collect();

        let samples = own.samples as f64;
        report.decode(move |contents, metrics| {
            let mut below = vec![0.0];
            below.extend(below_inner_edges.iter().map(|&count| contents.value(count)));
            below.push(samples);
            let counts = below.array_windows().map(|[lower, upper]| upper - lower);
            metrics.dual = Some(DualMetrics {
                temperature: contents.value(temperature),
                baseline: contents.value(baseline),
                divergence: contents.value(divergences) / samples,
                effective_sample_size: contents.value(weights).powi(2) / contents.value(squares),
                weight_sum: contents.value(weights),
                weight_square_sum: contents.value(squares),
                weight_histogram: edges.iter().copied().zip(counts).collect(),
            });
        });
    }
}

/// The upper edge of each bin of the weights' histogram: fine steps where most weights are, then equal ratios to the
/// cap.
fn bin_edges(max_weight: f64) -> Vec<f64> {
    const FINE_BINS: usize = 24;
    let knee = (max_weight * FINE_BINS as f64 / WEIGHT_BINS as f64).min(3.0);
    let edge = |bin: usize| match bin.checked_sub(FINE_BINS) {
        None => knee * bin as f64 / FINE_BINS as f64,
        Some(coarse) => knee * (max_weight / knee).powf(coarse as f64 / (WEIGHT_BINS - FINE_BINS) as f64),
    };
    (1..=WEIGHT_BINS).map(edge).collect()
}
