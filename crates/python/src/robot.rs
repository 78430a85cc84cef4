//! A robot's physics, on numbers or on recorded values.

use std::ops::Range;

use fdual_envs::{Drive, EnvError, RobotState, Variation};
use fdual_scalar::Indexing;
use pyo3::prelude::*;

use crate::errors::invalid;
use crate::formulas::{Operand, constants, exprs, operands};

#[pyclass(frozen)]
pub struct Robot(pub fdual_envs::Robot);

/// What a simulation is given, each part flat. `fdual/_robot.py` has checked their sizes.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Given {
    qpos: Vec<Operand>,
    qvel: Vec<Operand>,
    act: Vec<Operand>,
    mocap_pos: Vec<Operand>,
    mocap_quat: Vec<Operand>,
    ctrl: Vec<Operand>,
    /// Each of the rest is empty where it is not given.
    xfrc_applied: Vec<Operand>,
    qfrc_applied: Vec<Operand>,
    mass_scale: Vec<Operand>,
    com_shift: Vec<Operand>,
    friction_scale: Vec<Operand>,
    damping: Vec<Operand>,
    armature: Vec<Operand>,
    gain_scale: Vec<Operand>,
}

/// The name, the shape and the values of each field of the data, and then each sensor's values.
type Simulated = (Vec<(&'static str, Vec<usize>, Vec<Operand>)>, Vec<Vec<Operand>>);

/// A geom's shape, its sizes and the part that it is drawn as.
type Solid = (&'static str, [f64; 3], usize);

impl Robot {
    /// Simulates on the scalars that `convert` makes of what is given.
    fn simulate_as<S: Indexing + Into<Operand>, E>(
        &self,
        given: &Given,
        steps: bool,
        convert: impl Fn(&[Operand]) -> Result<Vec<S>, E>,
    ) -> Result<Simulated, E> {
        let optional = |part: &[Operand]| convert(part).map(|values| (!values.is_empty()).then_some(values));
        let nominal = self.0.model.no_variation();
        let variation = Variation {
            mass: optional(&given.mass_scale)?.unwrap_or(nominal.mass),
            friction: convert(&given.friction_scale)?.pop().unwrap_or(nominal.friction),
            gain: optional(&given.gain_scale)?.unwrap_or(nominal.gain),
            centre_shift: optional(&given.com_shift)?.map(|values| values.as_chunks().0.into()),
            damping: optional(&given.damping)?,
            armature: optional(&given.armature)?,
            friction_loss: None,
        };
        let state = RobotState {
            qpos: convert(&given.qpos)?,
            qvel: convert(&given.qvel)?,
            act: convert(&given.act)?,
            mocap_pos: convert(&given.mocap_pos)?.as_chunks().0.into(),
            mocap_quat: convert(&given.mocap_quat)?.as_chunks().0.into(),
            qacc_warmstart: Vec::new(),
        };
        let xfrc_applied = convert(&given.xfrc_applied)?;
        let drive = Drive {
            controls: &convert(&given.ctrl)?,
            variation: &variation,
            xfrc_applied: xfrc_applied.as_chunks().0,
            qfrc_applied: &convert(&given.qfrc_applied)?,
            delay: None,
        };
        let data = if steps { self.0.step(&state, &drive) } else { self.0.forward(&state, &drive) };
        let arrays = data.arrays().into_iter().map(|array| (array.name, array.shape, operands(array.values)));
        Ok((arrays.collect(), data.sensors.into_iter().map(operands).collect()))
    }
}

#[pymethods]
impl Robot {
    /// `options` is TOML.
    #[new]
    fn new(options: &str) -> PyResult<Self> {
        fdual_envs::Robot::from_options(&mut options.parse().map_err(invalid)?).map(Self).map_err(invalid)
    }

    /// Takes a step, or only evaluates the state. It computes in float64 unless any value is recorded.
    fn simulate(&self, given: Given, steps: bool) -> PyResult<Simulated> {
        let numeric = self.simulate_as(&given, steps, |part| constants(part).ok_or(()));
        numeric.or_else(|()| self.simulate_as(&given, steps, exprs))
    }

    /// The number of the body, geom, site, actuator or sensor with this name.
    fn find(&self, kind: &str, name: &str) -> PyResult<usize> {
        let found = match kind {
            "body" => self.0.body(name),
            "geom" => self.0.geom(name),
            "site" => self.0.site(name),
            "actuator" => self.0.actuator(name),
            "sensor" => self.0.sensor(name),
            _ => Err(EnvError::Robot(format!("a {kind}"))),
        };
        found.map_err(invalid)
    }

    /// Where a joint's values start and end in `qpos`, and in `qvel`.
    fn joint(&self, name: &str) -> PyResult<[[usize; 2]; 2]> {
        let ranges = self.0.joint(name).map_err(invalid)?;
        Ok([ranges.qpos, ranges.qvel].map(|Range { start, end }| [start, end]))
    }

    /// Why each sensor cannot be read, if it cannot.
    fn sensor_faults(&self) -> Vec<Option<String>> {
        self.0.description.sensors.iter().map(|sensor| sensor.measurement.clone().err()).collect()
    }

    /// The model's constants under MuJoCo's names, each flat. A range that does not limit is infinite.
    fn constants(&self) -> Vec<(&'static str, Vec<f64>)> {
        let fdual_envs::Robot { description, model, rest, .. } = &self.0;
        let dofs = || description.joints().flat_map(|joint| std::iter::repeat_n(joint, joint.kind.sizes().1));
        let unlimited = [f64::NEG_INFINITY, f64::INFINITY];
        vec![
            ("qpos0", rest.qpos.clone()),
            ("qvel0", rest.qvel.clone()),
            ("act0", rest.act.clone()),
            ("mocap_pos0", rest.mocap_pos.concat()),
            ("mocap_quat0", rest.mocap_quat.concat()),
            ("body_mass", model.masses()),
            ("dof_damping", dofs().map(|joint| joint.damping).collect()),
            ("dof_armature", dofs().map(|joint| joint.armature).collect()),
            ("jnt_range", description.joints().flat_map(|joint| joint.range.unwrap_or(unlimited)).collect()),
            ("actuator_ctrlrange", model.control_ranges().concat()),
        ]
    }

    /// The seconds of one step.
    fn seconds(&self) -> f64 {
        self.0.step_seconds()
    }

    fn travels(&self) -> bool {
        self.0.model.travels()
    }

    fn solids(&self) -> Vec<Solid> {
        let parts = self.0.parts();
        let drawn = self.0.description.geoms().map(|(body, geom)| (fdual_envs::Solid::drawn_shape(geom.shape), body));
        drawn.map(|(shape, body)| (shape.name(), shape.sizes(), parts[body])).collect()
    }
}
