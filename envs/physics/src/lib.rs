//! Articulated-body dynamics with MuJoCo's equations: its integrators, soft constraints and friction cones.
//!
//! A [`Description`] says what a robot is, in Rust or from an [`Mjcf`] file, and compiles to a [`Model`].
//! [`Model::step`] is generic over a [scalar](fdual_scalar::Indexing): on `f64` it simulates, and when traced it leaves
//! a program with that robot's constants folded in. A planar robot, say, folds to planar arithmetic.
//!
//! ```
//! use fdual_physics::{Body, Description, Geom, Joint, Model};
//!
//! let mut ball = Description::default();
//! ball.bodies[Description::WORLD].geoms.push(Geom::floor());
//! ball.add(Body::new("ball", Description::WORLD, [0.0, 0.0, 1.0]).with([Joint::free()], [Geom::floor().sphere([0.0; 3], 0.1)]));
//!
//! let model = Model::new(&ball)?;
//! let (state, _) = model.step(&model.rest_state::<f64>(), &[], &model.no_variation(), 1000);
//! assert!((state.qpos[2] - 0.1).abs() < 1e-3);
//! # Ok::<(), fdual_physics::ModelError>(())
//! ```

mod actuation;
mod algebra;
mod collision;
mod compile;
mod constraint;
mod data;
mod derived;
mod description;
mod dynamics;
mod forces;
mod integrator;
mod kinematics;
mod line_search;
mod mass;
mod mesh;
mod mjcf;
mod model;
mod pairs;
mod records;
mod rotation;
mod sensing;
mod solver;
mod spatial;
mod tendon;
mod travel;

pub use algebra::{Mat3, Vec3};
pub use compile::ModelError;
pub use data::{Data, DataArray};
pub use derived::Derived;
pub use description::{
    Activation, Actuator, Anchor, Body, Cone, ContactField, ContactSensor, ContactSide, Coordinate, Description,
    Dynamics, Equality, EqualityKind, Form, FrameQuantity, Geom, Inertial, Integrator, Joint, JointKind, Keyframe,
    Measurement, MeshSource, Object, Options, Pair, Reduction, Sensor, Shape, Site, Softness, Surface, Tendon,
    Transmission, Visual, quaternion,
};
pub use forces::{Delay, Drive};
pub use mesh::{HeightField, Hull, Triangles};
pub use mjcf::{Asset, Bundle, Mjcf};
pub use model::{JointRanges, Model, State, Variation};
