//! A divergence of your own, which trains on the CPU or on a GPU.
//!
//!     cargo run --release --example own_divergence

use fdual_objectives::{Custom, Family, Generator};
use fdual_scalar::Scalar;
use fdual_train::{Config, Setup, Trainer};

/// The Jensen-Shannon divergence, scaled so that f″(1) = 1 as in the α family.
struct JensenShannon;

impl Generator for JensenShannon {
    fn generator<S: Scalar>(&self, x: S) -> S {
        (x * x.ln() - (x + 1.0) * ((x + 1.0) / 2.0).ln()) * 2.0
    }

    fn weight<S: Scalar>(&self, y: S) -> S {
        let half = (y / 2.0).exp();
        half / (-half + 2.0)
    }
}

fn main() -> anyhow::Result<()> {
    let mut config = Config::for_task("Pendulum-v1", &std::env::args().skip(1).collect::<Vec<_>>())?;
    config.objective.divergence = Family::Custom(Custom::new(&JensenShannon)).into();
    println!("Return {:.1}", Trainer::new(config, Setup::default())?.run()?.eval_return);
    Ok(())
}
