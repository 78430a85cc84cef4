//! A program as text, to read and to compare.

use std::fmt::{self, Display, Formatter};

use crate::program::{Id, Op, Operation, Program, Statement};

/// Prints a statement on each line, with the bodies of branches and loops indented.
///
/// ```
/// use fdual_scalar::{Expr, Scalar, trace};
///
/// let program = trace(|| vec![(Expr::input(0).square() + 1.0).sqrt()]);
/// let lines = ["v0 = input 0", "v2 = 1.0", "v3 = muladd v0 v0 v2", "v4 = sqrt v3", "return v4"];
/// assert_eq!(program.to_string(), lines.join("\n"));
/// ```
impl Display for Program {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        print_block(formatter, &self.body, "")?;
        write!(formatter, "return{}", listed(self.outputs.iter().copied()))
    }
}

impl Display for Operation {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let name = match self.op {
            Op::Input(number) => format!("input {number}"),
            Op::Constant(bits) => format!("{:?}", f32::from_bits(bits)),
            Op::Word(word) => format!("{word:#x}"),
            op => format!("{op:?}").to_lowercase(),
        };
        write!(formatter, "v{} = {name}{}", self.id, listed(self.args.iter().copied()))
    }
}

/// Each value's name, after a space.
fn listed(ids: impl Iterator<Item = Id>) -> String {
    ids.map(|id| format!(" v{id}")).collect()
}

fn print_block(formatter: &mut Formatter<'_>, body: &[Statement], indent: &str) -> fmt::Result {
    let inner = format!("{indent}  ");
    for statement in body {
        match statement {
            Statement::Define(operation) => writeln!(formatter, "{indent}{operation}")?,
            Statement::Skip { needed, body, merges } => {
                writeln!(formatter, "{indent}when v{needed}")?;
                print_block(formatter, body, &inner)?;
                for merge in merges {
                    let otherwise = merge.otherwise.map_or("anything".into(), |id| format!("v{id}"));
                    writeln!(formatter, "{indent}v{} = v{} or else {otherwise}", merge.result, merge.taken)?;
                }
            }
            Statement::Loop { carries, body, again, .. } => {
                writeln!(formatter, "{indent}loop")?;
                for carry in carries {
                    writeln!(formatter, "{inner}v{} = first v{} then v{}", carry.current, carry.initial, carry.next)?;
                }
                print_block(formatter, body, &inner)?;
                writeln!(formatter, "{indent}while v{again}")?;
                for carry in carries {
                    writeln!(formatter, "{indent}v{} = last v{}", carry.result, carry.next)?;
                }
            }
        }
    }
    Ok(())
}
