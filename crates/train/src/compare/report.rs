//! The results as one page, with no script and no other file.

use plotters::style::RGBColor;
use quick_xml::escape::escape;

use super::chart::{colour, draw};
use super::results::{Results, TaskResult};
use super::table::listed;

const STYLE: &str = include_str!("report.css");
const METHOD: &str = "A score of 1 is a task's best final return of any run, and 0 the lowest final return or point of a \
    mean curve. Intervals in brackets are 95% stratified bootstrap intervals. An algorithm is ahead when a permutation \
    test gives p < 0.05, on the mean for one task and on the interquartile mean for all. Any other difference is within \
    noise.";
const CURVES: &str = "Curves show the return of training episodes, which have exploration noise, as the mean over the \
    seeds with its 95% interval. Final returns are those of the mean action. Seconds are for all seeds training together.";

fn element(tag: &str, text: &str) -> String {
    format!("<{tag}>{}</{tag}>", escape(text))
}

fn section(task: &TaskResult) -> String {
    let curves: Vec<_> = task.cells.iter().map(|cell| &cell.curve[..]).collect();
    let charts = [draw(&curves, "steps", |point| point.steps as f64), draw(&curves, "seconds", |point| point.seconds)];
    let charts = charts.into_iter().collect::<Option<String>>();
    let mut keys = String::new();
    let mut configs = String::new();
    for (algo, cell) in task.cells.iter().enumerate() {
        let RGBColor(red, green, blue) = colour(algo);
        keys += &format!(
            r#"<span class="key" style="border-color: rgb({red} {green} {blue})">{}</span> "#,
            escape(&cell.algo)
        );
        let title = element("summary", &format!("Config of {}", cell.algo));
        configs += &format!("<details>{title}{}</details>\n", element("pre", &cell.config));
    }
    let charts = charts.map_or(element("p", "Too few episodes ended to draw a curve."), |charts| {
        format!("<p>{keys}</p>\n<div class=\"charts\">{charts}</div>")
    });
    format!("{}\n{charts}\n{configs}", element("h3", &task.task))
}

impl Results {
    pub(super) fn to_html(&self) -> String {
        let title = self.algos.iter().map(|algo| algo.algo.as_str()).collect::<Vec<_>>().join(" against ");
        let row = |(number, row): (usize, Vec<String>)| {
            let cells: String = row.iter().map(|text| element(if number == 0 { "th" } else { "td" }, text)).collect();
            format!("<tr>{cells}</tr>\n")
        };
        let runs = self.tasks.iter().flat_map(|task| &task.cells).flat_map(|cell| &cell.runs);
        let hardware = listed(runs.map(|run| format!("{} ({})", run.device, run.hardware)));
        format!(
            "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n{}\n<style>\n{STYLE}</style>\n\
             {}\n<ul>{}</ul>\n{}\n<div class=\"scrolls\"><table>\n{}</table></div>\n{}\n{}\n\
             <h2>Learning curves</h2>\n{}\n{}</html>\n",
            element("title", &title),
            element("h1", &title),
            self.findings().iter().map(|finding| element("li", finding)).collect::<String>(),
            element("p", &self.caption()),
            self.rows().into_iter().enumerate().map(row).collect::<String>(),
            element("p", METHOD),
            element("p", &format!("Trained by fdual {} on {hardware}.", self.version)),
            element("p", CURVES),
            self.tasks.iter().map(section).collect::<String>(),
        )
    }
}
