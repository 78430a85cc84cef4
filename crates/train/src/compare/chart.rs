//! Learning curves as SVG.

use plotters::prelude::*;

use super::curve::CurvePoint;

/// The palette of Okabe and Ito, which colour-blind readers can tell apart.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
];
const SIZE: (u32, u32) = (480, 300);

pub(super) fn colour(algo: usize) -> RGBColor {
    COLOURS[algo % COLOURS.len()]
}

fn short(number: &f64) -> String {
    let (unit, suffix) =
        [(1e9, "G"), (1e6, "M"), (1e4, "k")].into_iter().find(|(unit, _)| number.abs() >= *unit).unwrap_or((1.0, ""));
    let unit = if suffix == "k" { 1e3 } else { unit };
    format!("{}{suffix}", (number / unit * 1e4).round() / 1e4 + 0.0)
}

/// A curve for each algorithm, with its band. There is no chart if none has two points.
pub(super) fn draw(curves: &[&[CurvePoint]], axis: &str, across: fn(&CurvePoint) -> f64) -> Option<String> {
    curves.iter().find(|curve| curve.len() > 1)?;
    let points = || curves.iter().copied().flatten();
    let end = points().map(across).fold(0.0, f64::max);
    let low = points().map(|point| point.mean_return - point.margin).fold(f64::INFINITY, f64::min);
    let high = points().map(|point| point.mean_return + point.margin).fold(f64::NEG_INFINITY, f64::max);
    let spare = ((high - low) * 0.03).max(high.abs() * 1e-3).max(1e-6);
    let low = low - spare;
    let high = high + spare;

    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
    let mut builder = ChartBuilder::on(&area);
    builder.margin(8).margin_right(22).x_label_area_size(40).y_label_area_size(62);
    let mut chart = builder.build_cartesian_2d(0.0..end, low..high).ok()?;
    let mut mesh = chart.configure_mesh();
    mesh.x_desc(axis).y_desc("return").x_labels(6).y_labels(7).x_label_formatter(&short).y_label_formatter(&short);
    mesh.label_style(("sans-serif", 15)).max_light_lines(0).bold_line_style(BLACK.mix(0.1)).draw().ok()?;
    for (algo, curve) in curves.iter().enumerate() {
        let edge = |side: f64| curve.iter().map(move |point| (across(point), point.mean_return + side * point.margin));
        let band: Vec<_> = edge(1.0).chain(edge(-1.0).rev()).collect();
        chart.draw_series([Polygon::new(band, colour(algo).mix(0.18))]).ok()?;
        chart.draw_series(LineSeries::new(edge(0.0), colour(algo).stroke_width(2))).ok()?;
    }
    drop(chart);
    drop(area);
    Some(svg)
}
