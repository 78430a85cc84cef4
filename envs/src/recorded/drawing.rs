//! How a recorded task looks.

use fdual_physics::{Mat3, Shape, Vec3};
use fdual_scalar::CheckedProgram;
use fdual_scalar::lanes::Code;
use serde::{Deserialize, Serialize};

use crate::episode::DIVERGED;
use crate::scene::{Scene, Solid};

/// The solids of a task, and the program that places them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Drawing {
    pub solids: Vec<DrawnSolid>,
    /// From a state to each solid's three sizes, its position, and its rotation matrix by rows.
    pub program: CheckedProgram,
    /// See [`Scene`].
    pub travels: bool,
    pub seconds: f64,
}

/// What stays the same of a [`Solid`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DrawnSolid {
    pub kind: ShapeKind,
    pub part: u16,
}

/// A [`Shape`] without its sizes, which are those of a MuJoCo geom.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ShapeKind {
    Plane,
    Sphere,
    Capsule,
    Ellipsoid,
    Cylinder,
    Box,
}

impl ShapeKind {
    fn sized(self, sizes: [f64; 3]) -> Shape {
        let [radius, half_length, _] = sizes;
        match self {
            Self::Plane => Shape::Plane,
            Self::Sphere => Shape::Sphere { radius },
            Self::Capsule => Shape::Capsule { radius, half_length },
            Self::Ellipsoid => Shape::Ellipsoid { radii: sizes },
            Self::Cylinder => Shape::Cylinder { radius, half_length },
            Self::Box => Shape::Box { half_sizes: sizes },
        }
    }
}

impl Drawing {
    pub const VALUES_PER_SOLID: usize = 15;
    pub const MAX_SOLIDS: usize = 4096;
    const MIN_SIZE: f64 = 1e-6;

    /// The scene of a whole state. There is none where the program gives what is not a number.
    pub(super) fn scene(&self, state: &[f64]) -> Option<Scene> {
        let inputs: Vec<f32> = state.get(..self.program.inputs)?.iter().map(|&value| value as f32).collect();
        let values: Vec<f64> = Code::new(&self.program).run_once(&inputs).into_iter().map(f64::from).collect();
        let solid = |(solid, values): (&DrawnSolid, &[f64; Self::VALUES_PER_SOLID])| {
            let shape = solid.kind.sized(std::array::from_fn(|axis| values[axis].max(Self::MIN_SIZE)));
            let position = Vec3(std::array::from_fn(|axis| values[3 + axis]));
            Solid::new(shape, position, Mat3::from_fn(|row, column| values[6 + 3 * row + column]), solid.part.into())
        };
        let solids = self.solids.iter().zip(values.as_chunks().0).map(solid).collect();
        let is_sound = values.iter().all(|value| value.abs() < DIVERGED);
        is_sound.then_some(Scene { solids, travels: self.travels, seconds: self.seconds })
    }
}
