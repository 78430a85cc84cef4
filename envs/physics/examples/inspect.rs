//! Prints what the engine makes of MJCF files, for the Python tests and benchmarks to hold against MuJoCo.
//!
//! Each line of the input is a [`Request`] in JSON. Each line of the output has the `error` of a file that is refused,
//! or else its `fields` under MuJoCo's names and the `steps`: `qpos`, `qvel` and `act` after each case. An infinite
//! value is `null`.

use std::error::Error;
use std::io::stdin;
use std::path::PathBuf;
use std::time::Instant;

use fdual_physics::{Actuator, Description, Joint, Mjcf, Model, ModelError, State};
use fdual_scalar::lanes::{Code, LANES};
use fdual_scalar::{Expr, Indexing, State as _, trace};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize)]
struct Request {
    path: PathBuf,
    /// Each is `qpos`, `qvel`, `act`, `mocap_pos`, `mocap_quat` and `ctrl` in a row.
    cases: Vec<Vec<f64>>,
    /// The time steps that each case takes.
    substeps: usize,
    /// Whether to run the float32 program that training runs, and time it. Otherwise the steps are in float64.
    #[serde(default)]
    compiled: bool,
    contact_slots: Option<usize>,
}

fn fields(description: &Description, model: &Model) -> Value {
    let rest = model.rest_state::<f64>();
    let derived = model.inspect(&rest, &model.no_variation());
    let joints = || description.bodies.iter().flat_map(|body| &body.joints);
    let of_joints = |field: fn(&Joint) -> Value| joints().map(field).collect::<Value>();
    let of_actuators = |field: fn(&Actuator) -> Value| description.actuators.iter().map(field).collect::<Value>();
    json!({
        "qpos0": rest.qpos,
        "xpos": derived.xpos,
        "site_xpos": derived.site_xpos,
        "cinert": derived.cinert,
        "jnt_range": of_joints(|joint| json!(joint.range.unwrap_or_default())),
        "jnt_stiffness": of_joints(|joint| json!(joint.stiffness)),
        "dof_damping": of_joints(|joint| json!(joint.damping)),
        "dof_armature": of_joints(|joint| json!(joint.armature)),
        "dof_frictionloss": of_joints(|joint| json!(joint.friction_loss)),
        "actuator_gear": of_actuators(|actuator| json!(actuator.gear)),
        "actuator_gainprm": of_actuators(|actuator| json!(actuator.gain)),
        "actuator_biasprm": of_actuators(|actuator| json!(actuator.bias)),
        "actuator_ctrlrange": of_actuators(|actuator| json!(actuator.control_range)),
        "actuator_forcerange": of_actuators(|actuator| json!(actuator.force_range)),
    })
}

fn step<S: Indexing>(model: &Model, case: &[S], substeps: usize) -> Vec<S> {
    let mut state: State<S> = model.rest_state();
    let (physical, controls) = case.split_at(state.scalars().len());
    state.set_scalars(physical);
    let (after, _) = model.step(&state, controls, &model.no_variation(), substeps);
    [after.qpos, after.qvel, after.act].concat()
}

/// The steps of the compiled program, and the seconds that it took to `start` it and to `run` all cases.
fn compiled_steps(model: &Model, request: &Request, began: Instant) -> Value {
    let inputs = model.rest_state::<f64>().scalars().len() + model.control_ranges().len();
    let program = trace(|| step(model, &(0..inputs).map(Expr::input).collect::<Vec<_>>(), request.substeps));
    let code = Code::new(&program);
    let mut machine = code.machine();
    let start = began.elapsed().as_secs_f64();

    let mut steps: Vec<Vec<f32>> = Vec::new();
    for cases in request.cases.chunks(LANES) {
        let column = |input: usize| std::array::from_fn(|lane| cases[lane % cases.len()][input] as f32);
        (0..inputs).for_each(|input| *machine.input(input) = column(input));
        machine.run();
        let of_lane = |lane: usize| (0..code.outputs()).map(|output| machine.output(output)[lane]).collect();
        steps.extend((0..cases.len()).map(of_lane));
    }
    let run = began.elapsed().as_secs_f64() - start;
    json!({ "steps": steps, "start": start, "run": run, "operations": program.operations() })
}

fn answer(request: &Request) -> Result<Value, ModelError> {
    let began = Instant::now();
    let mut description = Mjcf::read(&request.path)?.description()?;
    description.options.contact_slots = request.contact_slots;
    let model = Model::new(&description)?;
    if request.compiled {
        return Ok(compiled_steps(&model, request, began));
    }
    let steps: Vec<Vec<f64>> = request.cases.iter().map(|case| step(&model, case, request.substeps)).collect();
    Ok(json!({ "fields": fields(&description, &model), "steps": steps }))
}

fn main() -> Result<(), Box<dyn Error>> {
    for line in stdin().lines() {
        let request = serde_json::from_str(&line?)?;
        println!("{}", answer(&request).unwrap_or_else(|error| json!({ "error": error.to_string() })));
    }
    Ok(())
}
