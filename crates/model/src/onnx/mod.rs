//! An actor as an ONNX model.

mod graph;
mod proto;

use std::collections::BTreeMap;

use fdual_scalar::{Elementwise, Expr, trace};
use prost::Message;

use self::graph::{Graph, batch_of_rows};
use self::proto::{ModelProto, OperatorSetIdProto, StringStringEntryProto};
use crate::agent::Actor;
use crate::architecture::Nonlinearity;
use crate::network::Mlp;
use crate::normaliser::{Normaliser, OBSERVATION_CLIP};

const INPUT: &str = "observations";
const OUTPUT: &str = "actions";
/// The oldest versions that have all these operators with broadcasting, so that old runtimes load the model too.
const IR_VERSION: i64 = 7;
const OPSET: i64 = 13;

impl Actor {
    /// [`Actor::act`] as one graph, from `observations` to `actions`.
    pub fn to_onnx(&self) -> Vec<u8> {
        self.to_onnx_with(&BTreeMap::new())
    }

    /// [`Actor::to_onnx`], with these texts as the model's metadata.
    pub fn to_onnx_with(&self, metadata: &BTreeMap<String, String>) -> Vec<u8> {
        let mut graph = Graph::default();
        let normalised = normalise(&mut graph, &self.normaliser, INPUT);
        let mean = forward(&mut graph, &self.policy.mean, normalised);
        let scaled = graph.apply_row("Mul", &mean, self.action_scales(|scale| scale.scale));
        let centred = graph.apply_row("Add", &scaled, self.action_scales(|scale| scale.centre));
        let raised = graph.apply_row("Max", &centred, self.action_scales(|scale| scale.low));
        graph.apply_row("Min", &raised, self.action_scales(|scale| scale.high));

        let input = batch_of_rows(INPUT, self.normaliser.moments.len());
        let output = batch_of_rows(OUTPUT, self.action_bounds.len());
        let model = ModelProto {
            ir_version: IR_VERSION,
            producer_name: "fdual".into(),
            graph: graph.finish("policy", input, output),
            opset_import: vec![OperatorSetIdProto { version: OPSET }],
            metadata_props: metadata
                .clone()
                .into_iter()
                .map(|(key, value)| StringStringEntryProto { key, value })
                .collect(),
        };
        model.encode_to_vec()
    }
}

fn normalise(graph: &mut Graph, Normaliser { moments, .. }: &Normaliser, input: &str) -> String {
    let centred = graph.apply_row("Sub", input, moments.iter().map(|moments| moments.mean));
    let scaled = graph.apply_row("Mul", &centred, moments.iter().map(|moments| moments.scaled(1.0)));
    let raised = graph.apply_row("Max", &scaled, [-OBSERVATION_CLIP]);
    graph.apply_row("Min", &raised, [OBSERVATION_CLIP])
}

fn forward(graph: &mut Graph, network: &Mlp, mut values: String) -> String {
    for (index, layer) in network.to_layers().into_iter().enumerate() {
        if index > 0 {
            values = activate(graph, network.nonlinearity, values);
        }
        let weight = graph.constant(&[layer.inputs(), layer.outputs()], &layer.weight);
        let product = graph.apply("MatMul", &[&values, &weight]);
        values = graph.apply_row("Add", &product, layer.bias.into_iter().map(f64::from));
    }
    values
}

fn activate(graph: &mut Graph, Nonlinearity { activation, normalise }: Nonlinearity, sums: String) -> String {
    let sums = if normalise { standardise(graph, &sums) } else { sums };
    match activation.onnx_operator() {
        Some(operator) => graph.apply(operator, &[&sums]),
        None => graph.formula(&trace(|| vec![activation.value(Expr::input(0))]), &sums),
    }
}

/// Gives each row a mean of 0 and a variance of 1. ONNX's own `LayerNormalization` would need opset 17.
fn standardise(graph: &mut Graph, rows: &str) -> String {
    let means = graph.row_means(rows);
    let centred = graph.apply("Sub", &[rows, &means]);
    let squares = graph.apply("Mul", &[&centred, &centred]);
    let variances = graph.row_means(&squares);
    let floored = graph.apply_row("Add", &variances, [Nonlinearity::EPSILON.into()]);
    let deviations = graph.apply("Sqrt", &[&floored]);
    graph.apply("Div", &[&centred, &deviations])
}
