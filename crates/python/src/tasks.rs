//! Recorded tasks and divergences: making them from formulas, and taking a built-in task apart into those.

use fdual_envs::{BoxSpace, Drawing, DrawnSolid, TaskRecord, TermKind, TermName};
use fdual_objectives::{Custom, Family, RecordedGenerator};
use fdual_scalar::CheckedProgram;
use fdual_train::DivergenceChoice;
use pyo3::prelude::*;

use crate::errors::{invalid, mistake};
use crate::formulas::Formula;
use crate::robot::Robot;

/// The fields of a [`TaskRecord`], as attributes of a Python object.
#[derive(FromPyObject)]
struct Parts {
    presets: Option<String>,
    arguments: String,
    action_bounds: Vec<[f64; 2]>,
    max_episode_steps: u32,
    state_names: Vec<String>,
    /// How many of the state's first values stay even if nothing reads them.
    kept: usize,
    settable: usize,
    positions: Option<usize>,
    reward_terms: Vec<String>,
    metrics: Vec<String>,
    reset: Py<Formula>,
    observe: Py<Formula>,
    observe_for_critic: Option<Py<Formula>>,
    step: Py<Formula>,
    set_state: Option<Py<Formula>>,
    drawing: Option<DrawingParts>,
}

#[derive(FromPyObject)]
struct DrawingParts {
    /// Each solid's shape and part.
    solids: Vec<(String, u16)>,
    formula: Py<Formula>,
    travels: bool,
    seconds: f64,
}

fn program(formula: Py<Formula>) -> CheckedProgram {
    formula.get().program.clone()
}

impl DrawingParts {
    fn into_drawing(self) -> PyResult<Drawing> {
        let solid =
            |(kind, part): (String, u16)| serde_json::from_value(kind.into()).map(|kind| DrawnSolid { kind, part });
        let solids = self.solids.into_iter().map(solid).collect::<Result<_, _>>().map_err(invalid)?;
        Ok(Drawing { solids, program: program(self.formula), travels: self.travels, seconds: self.seconds })
    }
}

#[pyclass(frozen, from_py_object, module = "fdual._native")]
#[derive(Clone)]
pub struct RecordedTask(pub fdual_envs::RecordedTask);

#[pymethods]
impl RecordedTask {
    /// Unpickles one.
    #[new]
    fn new(json: &str) -> PyResult<Self> {
        serde_json::from_str(json).map(Self).map_err(invalid)
    }

    fn __getnewargs__(&self) -> PyResult<(String,)> {
        Ok((serde_json::to_string(&self.0).map_err(invalid)?,))
    }

    #[staticmethod]
    fn of(parts: Parts) -> PyResult<Self> {
        let named = |names: Vec<String>, kind| names.into_iter().map(move |name| TermName { kind, name });
        let record = TaskRecord {
            presets: parts.presets,
            arguments: parts.arguments,
            action_space: BoxSpace::new(parts.action_bounds),
            max_episode_steps: parts.max_episode_steps,
            state_names: parts.state_names,
            settable: parts.settable,
            positions: parts.positions,
            terms: named(parts.reward_terms, TermKind::Reward).chain(named(parts.metrics, TermKind::Metric)).collect(),
            reset: program(parts.reset),
            observe: program(parts.observe),
            observe_for_critic: parts.observe_for_critic.map(program),
            step: program(parts.step),
            set_state: parts.set_state.map(program),
            drawing: parts.drawing.map(DrawingParts::into_drawing).transpose()?,
        };
        record.pruned(parts.kept).and_then(TryInto::try_into).map(Self).map_err(mistake)
    }
}

/// A built-in task's formulas, with what it takes to call them. See [`TaskRecord`].
#[pyclass(frozen, get_all)]
pub struct BuiltIn {
    action_bounds: Vec<[f64; 2]>,
    max_episode_steps: u32,
    /// Each term's name, and whether it is part of the reward.
    terms: Vec<(String, bool)>,
    reset: Py<Formula>,
    observe: Py<Formula>,
    observe_for_critic: Option<Py<Formula>>,
    step: Py<Formula>,
    set_state: Option<Py<Formula>>,
    robot: Option<Py<Robot>>,
}

#[pymethods]
impl BuiltIn {
    /// `options` is TOML.
    #[new]
    fn new(py: Python, name: &str, options: &str) -> PyResult<Self> {
        let task = fdual_envs::make_with(name, &mut options.parse().map_err(invalid)?).map_err(invalid)?;
        let record = fdual_envs::RecordedTask::of(task.as_ref()).map_err(invalid)?.record().clone();
        let formula = |program| Py::new(py, Formula::from(program));
        Ok(Self {
            action_bounds: record.action_space.bounds,
            max_episode_steps: record.max_episode_steps,
            terms: record.terms.into_iter().map(|term| (term.name, term.kind == TermKind::Reward)).collect(),
            reset: formula(record.reset)?,
            observe: formula(record.observe)?,
            observe_for_critic: record.observe_for_critic.map(formula).transpose()?,
            step: formula(record.step)?,
            set_state: record.set_state.map(formula).transpose()?,
            robot: task.robot().map(|robot| Py::new(py, Robot(robot.clone()))).transpose()?,
        })
    }
}

/// The value of `objective.divergence` for a generator and the inverse of its derivative.
#[pyfunction]
pub fn divergence(generator: Py<Formula>, weight: Py<Formula>) -> PyResult<String> {
    let recorded = RecordedGenerator { generator: program(generator), weight: program(weight) };
    let family = Family::Custom(Custom::recorded(recorded).map_err(mistake)?);
    fdual_objectives::Divergence::of(family, 2.0).map_err(mistake)?;
    Ok(toml::Value::from(DivergenceChoice::from(family)).as_str().unwrap_or_default().into())
}
