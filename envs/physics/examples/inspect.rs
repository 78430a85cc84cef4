//! Prints what the engine makes of MJCF files, for `tests/test_random_files.py` to hold against MuJoCo.
//!
//! Each line of the input is a JSON object with a `path` and `cases`, each of which has `qpos`, `qvel` and `ctrl`. Each
//! line of the output has the `error` of a file that is refused, or else its fields under MuJoCo's names and the state
//! after one time step from each case. An infinite value is `null`.

use std::error::Error;
use std::io::stdin;
use std::path::PathBuf;

use fdual_physics::{Actuator, Description, Joint, Mjcf, Model, ModelError, State};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize)]
struct Request {
    path: PathBuf,
    cases: Vec<Case>,
}

#[derive(Deserialize)]
struct Case {
    qpos: Vec<f64>,
    qvel: Vec<f64>,
    ctrl: Vec<f64>,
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

fn answer(request: Request) -> Result<Value, ModelError> {
    let description = Mjcf::read(&request.path)?.description()?;
    let model = Model::new(&description)?;
    let step = |Case { qpos, qvel, ctrl }| {
        let (state, _) = model.step(&State { qpos, qvel }, &ctrl, &model.no_variation(), 1);
        [state.qpos, state.qvel].concat()
    };
    let steps: Vec<Vec<f64>> = request.cases.into_iter().map(step).collect();
    Ok(json!({ "fields": fields(&description, &model), "steps": steps }))
}

fn main() -> Result<(), Box<dyn Error>> {
    for line in stdin().lines() {
        let request = serde_json::from_str(&line?)?;
        println!("{}", answer(request).unwrap_or_else(|error| json!({ "error": error.to_string() })));
    }
    Ok(())
}
