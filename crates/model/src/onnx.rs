//! An actor as an ONNX model. Field numbers are those of `onnx.proto`.

use protobuf::CodedOutputStream;

use crate::agent::{Actor, action_constants};
use crate::normaliser::OBSERVATION_CLIP;

const INPUT: &str = "observations";
const OUTPUT: &str = "actions";
/// The oldest versions that have all these operators with broadcasting, so that old runtimes load the model too.
const IR_VERSION: u64 = 7;
const OPSET: u64 = 13;
const FLOAT: u64 = 1;

/// A protobuf message, field by field.
#[derive(Default)]
struct Message(Vec<u8>);

impl Message {
    fn field(mut self, write: impl FnOnce(&mut CodedOutputStream) -> protobuf::ProtobufResult<()>) -> Self {
        let mut stream = CodedOutputStream::vec(&mut self.0);
        write(&mut stream).and_then(|()| stream.flush()).expect("a vector takes any bytes");
        drop(stream);
        self
    }

    fn integer(self, number: u32, value: u64) -> Self {
        self.field(|stream| stream.write_uint64(number, value))
    }

    fn bytes(self, number: u32, value: impl AsRef<[u8]>) -> Self {
        self.field(|stream| stream.write_bytes(number, value.as_ref()))
    }

    fn with(number: u32, inner: Self) -> Self {
        Self::default().bytes(number, inner.0)
    }
}

/// A float tensor of shape `[batch, width]`.
fn value_info(name: &str, width: usize) -> Message {
    let dimensions = [Message::default().bytes(2, "batch"), Message::default().integer(1, width as u64)];
    let shape = dimensions.into_iter().fold(Message::default(), |shape, dimension| shape.bytes(1, dimension.0));
    Message::default()
        .bytes(1, name)
        .bytes(2, Message::with(1, Message::default().integer(1, FLOAT).bytes(2, shape.0)).0)
}

/// An operator on the running value, with a constant of some shape as its second input if it takes one.
type Operation = (&'static str, Option<(Vec<usize>, Vec<f32>)>);

fn with_row(operator: &'static str, values: impl Iterator<Item = f64>) -> Operation {
    let values: Vec<f32> = values.map(|value| value as f32).collect();
    (operator, Some((vec![values.len()], values)))
}

impl Actor {
    /// [`Actor::act`] as one graph, from `observations` to `actions`.
    pub fn to_onnx(&self) -> Vec<u8> {
        let operations = self.operations();
        let name = |step: usize| match step {
            0 => INPUT.into(),
            _ if step == operations.len() => OUTPUT.into(),
            _ => format!("value{step}"),
        };
        let mut graph = Message::default().bytes(2, "policy");
        for (step, (operator, constant)) in operations.iter().enumerate() {
            let mut node = Message::default().bytes(1, name(step)).bytes(2, name(step + 1)).bytes(4, operator);
            if let Some((shape, values)) = constant {
                let (label, bytes) = (
                    format!("constant{step}"),
                    values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>(),
                );
                let tensor = shape.iter().fold(Message::default(), |tensor, &size| tensor.integer(1, size as u64));
                graph = graph.bytes(5, tensor.integer(2, FLOAT).bytes(8, &label).bytes(9, bytes).0);
                node = node.bytes(1, label);
            }
            graph = graph.bytes(1, node.0);
        }
        let graph = graph
            .bytes(11, value_info(INPUT, self.normaliser.moments.len()).0)
            .bytes(12, value_info(OUTPUT, self.action_bounds.len()).0);
        Message::default()
            .integer(1, IR_VERSION)
            .bytes(2, "fdual")
            .bytes(7, graph.0)
            .bytes(8, Message::default().integer(2, OPSET).0)
            .0
    }

    fn operations(&self) -> Vec<Operation> {
        let moments = self.normaliser.moments.iter();
        let mut operations = vec![
            with_row("Sub", moments.clone().map(|moments| moments.mean)),
            with_row("Mul", moments.map(|moments| moments.scaled(1.0))),
            with_row("Max", [-OBSERVATION_CLIP].into_iter()),
            with_row("Min", [OBSERVATION_CLIP].into_iter()),
        ];
        for (index, layer) in self.policy.mean.to_layers().into_iter().enumerate() {
            operations.extend((index > 0).then_some(("Tanh", None)));
            operations.push(("MatMul", Some((vec![layer.inputs(), layer.bias.len()], layer.weight))));
            operations.push(with_row("Add", layer.bias.into_iter().map(f64::from)));
        }
        let bounding = [("Mul", 1), ("Add", 0), ("Max", 2), ("Min", 3)];
        operations.extend(bounding.map(|(operator, index)| {
            with_row(operator, self.action_bounds.iter().map(|&bounds| action_constants(bounds)[index]))
        }));
        operations
    }
}
