//! The accounts of the training environments: their returns, their logged terms, and how their episodes end.

use fdual_envs::{TermName, Transition};
use fdual_model::discounted_return;
use fdual_runtime::{Contents, Io, Lifetime, Memory, Place, Shape};
use fdual_scalar::{Expr, Mask, Scalar};

use super::report::ReportBuilder;
use crate::evaluation::BlowUps;
use crate::metrics::EpisodeSums;
use crate::score::LongSum;

/// A value's sum over the episode in progress, and over the latest whole one.
#[derive(Clone, Copy)]
pub(crate) struct Summed {
    pub running: LongSum<Place>,
    pub last: Place,
}

/// Each buffer has a lane for each environment.
pub(crate) struct Accounts {
    pub earned: Summed,
    /// The sums of the task's terms, and the tags of their curves.
    pub terms: Vec<Summed>,
    tags: Vec<String>,
    length: Place,
    /// The length of the latest whole episode, which is 0 before the first.
    last_length: Place,
    discounted_return: Place,
    /// Whether the environment's first time limit is a whole one.
    pub unstaggered: Place,
    /// Whether the episode in progress has a whole time limit.
    pub whole: Place,
    /// How many episodes have blown up since the start.
    diverged: Place,
    /// How many episodes ended in the latest rollout, and how many of those blew up.
    ended: Place,
    blown: Place,
    /// The [`Transition::blown_value`] of one that did.
    pub blown_value: Place,
}

impl Accounts {
    pub fn new(memory: &mut Memory, envs: usize, terms: &[TermName]) -> Self {
        let mut declare =
            |name: &str, lifetime| memory.declare(format!("envs.{name}"), Shape::ONE.for_lanes(envs), lifetime);
        let mut saved = |name: &str| declare(name, Lifetime::Saved);
        let mut summed = |name: &str| Summed {
            running: LongSum { settled: saved(&format!("settled_{name}")), recent: saved(name) },
            last: saved(&format!("last_{name}")),
        };
        let tags: Vec<String> = terms.iter().map(TermName::tag).collect();
        Self {
            earned: summed("return"),
            terms: tags.iter().map(|tag| summed(tag)).collect(),
            tags,
            length: saved("length"),
            last_length: saved("last_length"),
            discounted_return: saved("discounted_return"),
            unstaggered: saved("unstaggered"),
            whole: saved("whole"),
            diverged: saved("diverged"),
            ended: declare("ended", Lifetime::Scratch),
            blown: declare("blown", Lifetime::Scratch),
            blown_value: declare("blown_value", Lifetime::Scratch),
        }
    }

    /// Forgets how the episodes of the last rollout ended.
    pub fn begin_rollout(&self, io: &mut Io) {
        [self.ended, self.blown, self.blown_value].into_iter().for_each(|place| io.clear(place));
    }

    /// Enters a step, and returns the discounted sum of the episode's shaped rewards up to it.
    pub fn enter(&self, io: &mut Io, transition: &Transition, shaped_reward: Expr, discount: Expr) -> Expr {
        let ended = transition.ended();
        let whole = Mask(io.load(self.whole));
        let counts = ended & whole & !transition.diverged;
        let length = io.load(self.length) + 1.0;
        let terms = self.terms.iter().zip(&transition.terms);
        for (summed, &value) in [(&self.earned, &transition.reward)].into_iter().chain(terms) {
            let sum = summed.running.load(io).plus(value, length);
            summed.running.store(io, ended.choose(&LongSum::zero(), &sum));
            replace_if(io, counts, summed.last, sum.total());
        }
        io.store(self.length, ended.select(0.0, length));
        replace_if(io, counts, self.last_length, length);
        io.store(self.whole, (whole | ended).0);

        io.add(self.ended, ended.0);
        io.add(self.blown, transition.diverged.0);
        io.add(self.diverged, transition.diverged.0);
        replace_if(io, transition.diverged, self.blown_value, transition.blown_value);

        let (total, carried) = discounted_return(io.load(self.discounted_return), shaped_reward, discount, ended);
        io.store(self.discounted_return, carried);
        total
    }

    pub fn report(&self, report: &mut ReportBuilder) {
        let unstaggered_flag = self.unstaggered;
        let all = self.sum_group(report, "all", |_| true.into());
        let unstaggered = self.sum_group(report, "unstaggered", move |io| Mask(io.load(unstaggered_flag)));
        let [diverged, ended, blown] = [self.diverged, self.ended, self.blown]
            .map(|place| report.sum_over_envs("endings", move |io| io.load(place)));
        let tags = self.tags.clone();
        report.decode(move |contents, metrics| {
            metrics.episode = all.read(contents).fair_means(&unstaggered.read(contents), &tags);
            metrics.diverged = contents.value(diverged) as u64;
            let episodes = contents.value(ended) as u64;
            metrics.blow_ups = BlowUps { episodes, blown: contents.value(blown) as u64, value: None };
        });
    }

    /// Sums the latest whole episodes of the environments that belong to a group.
    fn sum_group(
        &self,
        report: &mut ReportBuilder,
        name: &str,
        belongs: impl Fn(&mut Io) -> Mask<Expr> + Copy + 'static,
    ) -> GroupSums {
        let last_length = self.last_length;
        let has_finished = move |io: &mut Io| io.load(last_length).above(0.0);
        let count = report.sum_over_envs(name, move |io| (belongs(io) & has_finished(io)).0);
        let waiting = report.sum_over_envs(name, move |io| (belongs(io) & !has_finished(io)).0);
        let mut sum = |place: Place| {
            report.sum_over_envs(name, move |io| (belongs(io) & has_finished(io)).select(io.load(place), 0.0))
        };
        GroupSums {
            count,
            waiting,
            returns: sum(self.earned.last),
            lengths: sum(last_length),
            terms: self.terms.iter().map(|term| sum(term.last)).collect(),
        }
    }
}

fn replace_if(io: &mut Io, condition: Mask<Expr>, place: Place, value: Expr) {
    let previous = io.load(place);
    io.store(place, condition.select(value, previous));
}

/// Where a report has the fields of an [`EpisodeSums`].
struct GroupSums {
    count: Place,
    waiting: Place,
    returns: Place,
    lengths: Place,
    terms: Vec<Place>,
}

impl GroupSums {
    fn read(&self, contents: &Contents) -> EpisodeSums {
        EpisodeSums {
            count: contents.value(self.count),
            waiting: contents.value(self.waiting),
            returns: contents.value(self.returns),
            lengths: contents.value(self.lengths),
            terms: self.terms.iter().map(|&term| contents.value(term)).collect(),
        }
    }
}
