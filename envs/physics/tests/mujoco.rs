//! Whole model files against steps recorded from MuJoCo by `make_fixtures.py`.

use std::path::{Path, PathBuf};

use fdual_physics::{Body, Description, Geom, Joint, Mjcf, Model, State, Surface, Variation};
use fdual_scalar::lanes::{Code, LANES};
use fdual_scalar::{Expr, Indexing, State as _, trace};
use safetensors::SafeTensors;

const SUBSTEPS: usize = 3;

struct Fixture {
    name: String,
    model: Model,
    factors: Vec<f32>,
    inputs: usize,
    cases: Vec<Vec<f32>>,
}

fn fixtures() -> impl Iterator<Item = Fixture> {
    let committed = Path::new("tests/fixtures").to_owned();
    let folders = [committed].into_iter().chain(std::env::var_os("FDUAL_MORE_ROBOTS").map(PathBuf::from));
    let mut files: Vec<PathBuf> =
        folders.flat_map(|folder| folder.read_dir().unwrap()).map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "safetensors"));
    files.sort();
    assert!(files.len() >= 12);
    files.into_iter().map(|file| {
        let bytes = std::fs::read(&file).unwrap();
        let rows = |name| -> Vec<Vec<f32>> {
            let tensor = SafeTensors::deserialize(&bytes).unwrap().tensor(name).unwrap();
            tensor
                .data()
                .chunks(4 * tensor.shape()[1])
                .map(|row| row.chunks(4).map(bytemuck::pod_read_unaligned).collect())
                .collect()
        };
        let xml =
            file.with_file_name(&SafeTensors::read_metadata(&bytes).unwrap().1.metadata().as_ref().unwrap()["model"]);
        let model = Model::new(&Mjcf::read(&xml).unwrap().description().unwrap()).unwrap();
        let inputs = State::scalars(&model.rest_state::<f64>()).len() + model.control_ranges().len();
        let name = file.file_stem().unwrap().display().to_string();
        Fixture { name, model, factors: rows("factors").remove(0), inputs, cases: rows("cases") }
    })
}

impl Fixture {
    /// The state with what follows from it, and then the constraints' forces.
    fn step<S: Indexing>(&self, inputs: &[S]) -> [Vec<S>; 2] {
        let mut state: State<S> = self.model.rest_state();
        let mut variation: Variation<S> = self.model.no_variation();
        let (physical, controls) = inputs.split_at(state.scalars().len());
        state.set_scalars(physical);
        variation.set_scalars(&self.factors.iter().map(|&factor| S::from(factor.into())).collect::<Vec<S>>());
        let (state, derived) = self.model.step(&state, controls, &variation, SUBSTEPS);
        let [xpos, sites] = [derived.xpos.concat(), derived.site_xpos.concat()];
        let observed =
            [state.scalars(), xpos, sites, derived.cinert.concat(), derived.cvel.concat(), derived.qfrc_actuator];
        [observed.concat(), [derived.cfrc_ext.concat(), derived.qfrc_constraint].concat()]
    }

    /// The worst component of each case, at the median and at the 99th percentile.
    fn errors(&self, results: impl Iterator<Item = Vec<f64>>) -> [f64; 2] {
        let worst = |(result, case): (Vec<f64>, &Vec<f32>)| {
            let expected = case[self.inputs..].iter().map(|&value| f64::from(value));
            result
                .iter()
                .zip(expected)
                .map(|(ours, theirs)| (ours - theirs).abs() / (1.0 + theirs.abs()))
                .max_by(f64::total_cmp)
                .unwrap()
        };
        let mut errors: Vec<f64> = results.zip(&self.cases).map(worst).collect();
        errors.sort_by(f64::total_cmp);
        [errors[errors.len() / 2], errors[errors.len() * 99 / 100]]
    }
}

fn assert_all_within(tolerances: [f64; 2], what: &str, errors: impl Fn(&Fixture) -> [f64; 2]) {
    let outside = |fixture: &Fixture| {
        let [median, p99] = errors(fixture);
        println!("{} in {what}: median {median:.1e}, p99 {p99:.1e}", fixture.name);
        !(median <= tolerances[0] && p99 <= tolerances[1])
    };
    assert_eq!(fixtures().filter(outside).map(|fixture| fixture.name).collect::<Vec<_>>(), [""; 0]);
}

/// The fixtures' own rounding is 6e-8.
#[test]
fn in_float64_the_equations_are_mujocos() {
    assert_all_within([1e-6, 1e-5], "float64", |fixture| {
        fixture.errors(fixture.cases.iter().map(|case| {
            let result = fixture
                .step(&case[..fixture.inputs].iter().map(|&value| f64::from(value)).collect::<Vec<_>>())
                .concat();
            assert_eq!(fixture.inputs + result.len(), case.len(), "{}", fixture.name);
            result
        }))
    });
}

/// The constraints' forces are left to the float64 test and to the tasks that observe them. A stiff contact turns the
/// rounding of a float32 position into hundredths of a newton, in components that may be near zero.
#[test]
fn traced_programs_meet_the_tasks_tolerances() {
    assert_all_within([1e-4, 1e-2], "float32", |fixture| {
        let code =
            Code::new(&trace(|| fixture.step(&(0..fixture.inputs).map(Expr::input).collect::<Vec<_>>())[0].clone()));
        fixture.errors(fixture.cases.chunks(LANES).flat_map(|cases| {
            let mut machine = code.machine();
            (0..fixture.inputs)
                .for_each(|input| *machine.input(input) = std::array::from_fn(|lane| cases[lane % cases.len()][input]));
            machine.run();
            (0..cases.len())
                .map(|lane| (0..code.outputs()).map(|output| machine.output(output)[lane].into()).collect())
                .collect::<Vec<_>>()
        }))
    });
}

/// With no friction the ball keeps its speed, and the floor holds it up.
#[test]
fn a_ball_with_next_to_no_friction_slides_in_float32() {
    let slippery = Geom { surface: Surface::default().with_sliding_friction(0.0), ..Geom::floor() };
    let mut description = Description::default();
    description.bodies[Description::WORLD].geoms.push(slippery.clone());
    let ball = slippery.sphere([0.02, 0.01, 0.0], 0.1);
    description.add(Body::new("ball", Description::WORLD, [0.0, 0.0, 0.1]).with([Joint::free()], [ball]));
    let model = Model::new(&description).unwrap();
    let code = Code::new(&trace(|| {
        let mut state = model.rest_state();
        state.qvel[0] = Expr::input(0);
        let (state, _) = model.step(&state, &[], &model.no_variation(), 500);
        vec![state.qvel[0], state.qpos[2]]
    }));
    let mut machine = code.machine();
    *machine.input(0) = [1.0; LANES];
    machine.run();
    let [speed, height] = [0, 1].map(|output| machine.output(output)[0]);
    assert!((speed - 1.0).abs() < 1e-2 && (height - 0.1).abs() < 1e-3, "{speed} m/s at {height} m");
}
