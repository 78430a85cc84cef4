//! An iteration's metrics: summed on the device into neighbouring buffers, and read on the host.

use fdual_runtime::{Contents, Fold, Io, Lifetime, Memory, Place, PlanError, Shape, Span, Work};
use fdual_scalar::Expr;

use crate::error::LearnerError;
use crate::metrics::Metrics;

/// A formula, and the buffer that its sum or its value goes to.
struct Reported {
    place: Place,
    formula: Box<dyn Fn(&mut Io) -> Expr>,
}

/// Fills in some metrics from the buffers that were read back.
type Decoder = Box<dyn Fn(&Contents, &mut Metrics) + Send + Sync>;

/// A buffer that shows the update to have failed if it is not finite.
struct Watched {
    place: Place,
    /// What it holds, in words.
    what: &'static str,
}

pub(crate) struct Report {
    pub work: Vec<Work>,
    /// Every buffer that the host reads.
    pub buffers: Vec<Place>,
    watched: Vec<Watched>,
    decoders: Vec<Decoder>,
}

impl Report {
    pub fn decode(&self, contents: &Contents) -> Result<Metrics, LearnerError> {
        if let Some(failed) = self.watched.iter().find(|watched| !contents.value(watched.place).is_finite()) {
            return Err(LearnerError::NotFinite(failed.what.into()));
        }
        let mut metrics = Metrics::default();
        self.decoders.iter().for_each(|decode| decode(contents, &mut metrics));
        Ok(metrics)
    }
}

/// Collects what the parts of a plan want reported. All of it takes two folds.
pub(crate) struct ReportBuilder<'a> {
    memory: &'a mut Memory,
    envs: usize,
    samples: usize,
    over_envs: Vec<Reported>,
    over_samples: Vec<Reported>,
    values: Vec<Reported>,
    watched: Vec<Watched>,
    decoders: Vec<Decoder>,
}

impl<'a> ReportBuilder<'a> {
    pub fn new(memory: &'a mut Memory, envs: usize, samples: usize) -> Self {
        Self {
            memory,
            envs,
            samples,
            over_envs: Vec::new(),
            over_samples: Vec::new(),
            values: Vec::new(),
            watched: Vec::new(),
            decoders: Vec::new(),
        }
    }

    fn declare(&mut self, name: &str, formula: impl Fn(&mut Io) -> Expr + 'static) -> Reported {
        let place = self.memory.declare(format!("report.{name}"), Shape::ONE, Lifetime::Reported);
        Reported { place, formula: Box::new(formula) }
    }

    /// Logs the mean of a formula over the batch's samples, as the curve with this tag.
    pub fn curve(&mut self, tag: &'static str, formula: impl Fn(&mut Io) -> Expr + 'static) {
        let sum = self.sum_over_samples(tag, formula);
        let count = self.samples as f64;
        self.decode(move |contents, metrics| metrics.curves.push((tag.into(), contents.value(sum) / count)));
    }

    /// The place of a formula's sum over the batch's samples.
    pub fn sum_over_samples(&mut self, name: &str, formula: impl Fn(&mut Io) -> Expr + 'static) -> Place {
        let reported = self.declare(name, formula);
        self.over_samples.push_mut(reported).place
    }

    /// The place of a formula's sum over the environments.
    pub fn sum_over_envs(&mut self, name: &str, formula: impl Fn(&mut Io) -> Expr + 'static) -> Place {
        let reported = self.declare(name, formula);
        self.over_envs.push_mut(reported).place
    }

    /// The place of a formula's one value.
    pub fn value(&mut self, name: &str, formula: impl Fn(&mut Io) -> Expr + 'static) -> Place {
        let reported = self.declare(name, formula);
        self.values.push_mut(reported).place
    }

    /// Makes the metrics an error, which names `what`, if a reported buffer is not finite.
    pub fn watch(&mut self, place: Place, what: &'static str) {
        self.watched.push(Watched { place, what });
    }

    pub fn decode(&mut self, decoder: impl Fn(&Contents, &mut Metrics) + Send + Sync + 'static) {
        self.decoders.push(Box::new(decoder));
    }

    pub fn finish(self) -> Result<Report, PlanError> {
        let fold = |lanes, summed: &[Reported], values: &[Reported]| {
            let terms = |io: &mut Io| summed.iter().map(|reported| (reported.formula)(io)).collect();
            Fold::once(self.memory, Span::lanes(lanes), terms, |io, sums| {
                summed.iter().zip(sums).for_each(|(reported, sum)| io.store(reported.place, sum));
                for Reported { place, formula } in values {
                    let value = formula(io);
                    io.store(*place, value);
                }
            })
        };
        let over_envs = fold(self.envs, &self.over_envs, &self.values)?;
        let over_samples = fold(self.samples, &self.over_samples, &[])?;
        Ok(Report {
            work: vec![over_envs.into(), over_samples.into()],
            buffers: self.memory.buffers(Lifetime::Reported),
            watched: self.watched,
            decoders: self.decoders,
        })
    }
}
