//! Draws the figures of docs/theory.md, and prints its table of variants.
//!
//!     cargo bench --bench figures

use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use fdual_learner::{Device, Learner};
use fdual_objectives::{Divergence, Family};
use fdual_train::Config;
use plotters::prelude::*;

const SEEDS: [u64; 3] = [1, 2, 3];
/// The palette of Okabe and Ito, which colour-blind readers can tell apart.
const COLOURS: [RGBColor; 6] = [
    RGBColor(0, 0, 0),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 158, 115),
    RGBColor(0, 114, 178),
    RGBColor(204, 121, 167),
];
const VARIANTS: [&str; 7] = [
    "algo=fdual",
    "objective.setting=average-reward",
    "objective.critic=residual",
    "objective.control_variate=false",
    "objective.divergence=total-variation",
    "algo=msa",
    "algo=a2c",
];

type Curve = Vec<(f64, f64)>;

/// One curve for each named divergence.
fn draw(file: &str, axes: [(&str, Range<f64>); 2], curves: Vec<Curve>) -> Result<()> {
    let path = Path::new("../docs").join(file);
    let area = SVGBackend::new(&path, (640, 400)).into_drawing_area();
    let [(x_name, x), (y_name, y)] = axes;
    area.fill(&WHITE)?;
    let mut chart =
        ChartBuilder::on(&area).margin(15).x_label_area_size(45).y_label_area_size(90).build_cartesian_2d(x, y)?;
    chart.configure_mesh().x_desc(x_name).y_desc(y_name).label_style(("sans-serif", 17)).max_light_lines(0).draw()?;
    for ((curve, (name, _)), colour) in curves.into_iter().zip(Family::NAMED).zip(COLOURS) {
        let sample = move |(x, y)| PathElement::new([(x, y), (x + 20, y)], colour.stroke_width(2));
        chart.draw_series(LineSeries::new(curve, colour.stroke_width(2)))?.label(name).legend(sample);
    }
    let mut legend = chart.configure_series_labels();
    legend.position(SeriesLabelPosition::UpperLeft).label_font(("sans-serif", 17)).background_style(WHITE).draw()?;
    Ok(area.present()?)
}

/// Means over the seeds: the training return against millions of steps, and then each seed's last evaluation.
fn learn(task: &str, change: &str) -> Result<(Curve, Vec<f64>)> {
    let config = Config::for_task(task, &[change])?;
    let mut learner = Learner::new(fdual_envs::make(task)?.as_ref(), &config.agent()?.0, &SEEDS, &Device::Cpu)?;
    let mut curve = Curve::new();
    for iteration in 0..config.iterations() {
        learner.iterate(config.schedule(iteration));
        if iteration % 4 == 0 {
            let total: Option<f64> =
                learner.metrics().wait()?.iter().map(|agent| Some(agent.episode.as_ref()?.earned)).sum();
            curve.extend(total.map(|total| (learner.steps() as f64 / 1e6, total / SEEDS.len() as f64)));
        }
    }
    Ok((curve, learner.evaluate()?.iter().map(|agent| agent.mean_return()).collect()))
}

fn main() -> Result<()> {
    let weights = Family::NAMED.into_iter().map(|(_, family)| {
        let divergence = Divergence::of(family, 4.0)?;
        let ys = (-100..=100).map(|step| f64::from(step) / 50.0);
        Ok(ys.map(|y| (y, divergence.weight(y))).collect())
    });
    draw(
        "weights.svg",
        [("(A − λ) / η", -2.0..2.0), ("weight, capped at 4", 0.0..4.1)],
        weights.collect::<Result<_>>()?,
    )?;

    let curves = Family::NAMED
        .into_iter()
        .map(|(name, _)| Ok(learn("HalfCheetah-v5", &format!("objective.divergence={name}"))?.0));
    draw(
        "curves.svg",
        [("million steps", 0.0..1.0), ("HalfCheetah-v5 return", -500.0..8500.0)],
        curves.collect::<Result<_>>()?,
    )?;

    println!("| `--set` | Pendulum | HalfCheetah |\n|---|---|---|");
    for change in VARIANTS {
        let returns = |task| {
            Ok::<_, anyhow::Error>(
                learn(task, change)?.1.iter().map(|mean| format!("{mean:.0}")).collect::<Vec<_>>().join(", "),
            )
        };
        println!("| `{change}` | {} | {} |", returns("Pendulum-v1")?, returns("HalfCheetah-v5")?);
    }
    Ok(())
}
