//! Builds a graph node by node. A value is known by its name.

use fdual_scalar::{Op, Program, Statement};

use super::proto::{self, AttributeProto, Dimension, GraphProto, NodeProto, TensorProto, ValueInfoProto};

#[derive(Default)]
pub struct Graph(GraphProto);

impl Graph {
    /// Adds a node, and returns its output.
    pub fn apply(&mut self, operator: &str, inputs: &[&str]) -> String {
        let output = format!("value{}", self.0.node.len());
        self.0.node.push(NodeProto {
            input: inputs.iter().map(|&input| input.into()).collect(),
            output: vec![output.clone()],
            op_type: operator.into(),
            attribute: Vec::new(),
        });
        output
    }

    pub fn constant(&mut self, shape: &[usize], values: &[f32]) -> String {
        let name = format!("constant{}", self.0.initializer.len());
        self.0.initializer.push(TensorProto {
            dims: shape.iter().map(|&size| size as i64).collect(),
            data_type: proto::FLOAT,
            name: name.clone(),
            raw_data: values.iter().flat_map(|value| value.to_le_bytes()).collect(),
        });
        name
    }

    /// Adds a node whose second input is a constant row, which is broadcast.
    pub fn apply_row(&mut self, operator: &str, input: &str, row: impl IntoIterator<Item = f64>) -> String {
        let row: Vec<f32> = row.into_iter().map(|value| value as f32).collect();
        let constant = self.constant(&[row.len()], &row);
        self.apply(operator, &[input, &constant])
    }

    /// The mean of each row, as `[batch, 1]`.
    pub fn row_means(&mut self, input: &str) -> String {
        let means = self.apply("ReduceMean", &[input]);
        self.last_node().attribute.push(AttributeProto { name: "axes".into(), ints: vec![1], r#type: proto::INTS });
        means
    }

    /// Spells out a formula of one number, for each element of `input`.
    ///
    /// # Panics
    /// If the formula has a loop, a branch, indexed memory or random numbers.
    pub fn formula(&mut self, program: &Program, input: &str) -> String {
        let mut names = vec![String::new(); program.values];
        for statement in &program.body {
            let Statement::Define(operation) = statement else { panic!("a graph has no loops or branches") };
            let args: Vec<&str> = operation.args.iter().map(|&arg| names[arg].as_str()).collect();
            let name = if let Op::Input(_) = operation.op { input.into() } else { self.operation(operation.op, &args) };
            names[operation.id] = name;
        }
        names.swap_remove(program.outputs[0])
    }

    fn operation(&mut self, op: Op, args: &[&str]) -> String {
        match op {
            Op::Constant(bits) => self.constant(&[], &[f32::from_bits(bits)]),
            Op::Copy | Op::Detach => args[0].into(),
            // ONNX has these under the same names.
            Op::Neg | Op::Abs | Op::Sqrt | Op::Exp | Op::Floor => self.apply(&format!("{op:?}"), args),
            Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Min | Op::Max => self.apply(&format!("{op:?}"), args),
            Op::Ln => self.apply("Log", args),
            Op::MulAdd | Op::MulSub | Op::NegMulAdd => {
                let product = self.apply("Mul", &args[..2]);
                let operands = if op == Op::NegMulAdd { [args[2], &product] } else { [&product, args[2]] };
                self.apply(if op == Op::MulAdd { "Add" } else { "Sub" }, &operands)
            }
            Op::Less => {
                let holds = self.apply("Less", args);
                let [one, zero] = [1.0, 0.0].map(|value| self.constant(&[], &[value]));
                self.apply("Where", &[&holds, &one, &zero])
            }
            Op::Finite => {
                let size = self.apply("Abs", args);
                let infinity = self.constant(&[], &[f32::INFINITY]);
                self.operation(Op::Less, &[&size, &infinity])
            }
            Op::Select => {
                let is_false = self.apply_row("Equal", args[0], [0.0]);
                self.apply("Where", &[&is_false, args[2], args[1]])
            }
            Op::Input(_) | Op::Word(_) | Op::WordAdd | Op::WordXor | Op::RotateXor(_) | Op::TopBits => {
                panic!("a graph cannot draw a program's random numbers")
            }
            Op::TableRow(_) | Op::Load(_) | Op::ArrayRow(_) | Op::Read(_) | Op::Write(_) => {
                panic!("a graph has no indexed memory")
            }
        }
    }

    fn last_node(&mut self) -> &mut NodeProto {
        self.0.node.last_mut().expect("a node has been added")
    }

    /// The finished graph, whose output is that of its last node.
    pub fn finish(mut self, name: &str, input: ValueInfoProto, output: ValueInfoProto) -> GraphProto {
        self.last_node().output = vec![output.name.clone()];
        GraphProto { name: name.into(), input: vec![input], output: vec![output], ..self.0 }
    }
}

/// Declares a float tensor of the shape `[batch, width]`.
pub fn batch_of_rows(name: &str, width: usize) -> ValueInfoProto {
    let batch = Dimension { dim_param: Some("batch".into()), dim_value: None };
    let row = Dimension { dim_value: Some(width as i64), dim_param: None };
    let shape = proto::TensorShapeProto { dim: vec![batch, row] };
    let tensor_type = proto::TensorType { elem_type: proto::FLOAT, shape };
    ValueInfoProto { name: name.into(), r#type: proto::TypeProto { tensor_type } }
}
