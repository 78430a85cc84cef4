//! Articulated-body dynamics with MuJoCo's equations: its integrators, soft constraints and pyramidal friction cones.
//!
//! A [`Description`] says what a robot is, and compiles to a [`Model`]. [`Model::step`] is generic over
//! [`Scalar`](fdual_scalar::Scalar): on `f64` it simulates, and when traced it leaves a program with that robot's
//! constants folded in. A planar robot, say, folds to planar arithmetic.
//!
//! ```
//! use fdual_physics::{Body, Description, Geom, Joint, Model};
//!
//! let mut ball = Description::default();
//! ball.bodies[Description::WORLD].geoms.push(Geom::floor());
//! let joints = vec![Joint::slide([0.0, 0.0, 1.0])];
//! ball.add(Body { position: [0.0, 0.0, 1.0], joints, geoms: vec![Geom::sphere(0.1)], ..Body::default() });
//!
//! let model = Model::new(&ball)?;
//! let state = model.step(&model.rest_state::<f64>(), &[], 1000);
//! assert!((state.qpos[0] + 0.9).abs() < 1e-3);
//! # Ok::<(), fdual_physics::ModelError>(())
//! ```

mod algebra;
mod collision;
mod compile;
mod constraint;
mod description;
mod dynamics;
mod integrator;
mod kinematics;
mod model;
mod solver;
mod spatial;

pub use compile::ModelError;
pub use description::{Body, Description, Geom, Integrator, Joint, JointKind, Motor, Shape, Softness, quaternion};
pub use model::{Model, State};
