//! Work that would reach outside a buffer or race is refused when it is built, and sound work runs on every device.

use fdual_runtime::{
    AdamSchedule, Device, Executor, Fit, FitOptions, Fold, Forward, Gpu, Io, LayerFunction, Lifetime, Loss, Memory,
    Minibatch, Network, Objective, Place, PlanError, Precision, RowCopy, Shape, Span, Stage, Sweep,
};
use fdual_scalar::{Array, Elementwise, Expr, Scalar, Table, gradient, sum};

/// The error of a sweep over a scratch buffer of 4 lanes, 3 steps and 2 fields.
fn refusal(span: Span, body: impl FnOnce(&mut Io, Place)) -> Option<PlanError> {
    let mut memory = Memory::default();
    let grid = memory.declare("grid", Shape::row(2).for_lanes(4).for_steps(3), Lifetime::Scratch);
    Sweep::of(&memory, span, |io, _| body(io, grid)).err()
}

#[test]
fn work_stays_within_its_buffers() {
    let whole = Span { lanes: 4, steps: 3 };
    let bounds = Some(PlanError::Bounds("grid".into()));
    assert_eq!(refusal(whole, |io, grid| io.clear(grid)), None);
    assert_eq!(refusal(Span::lanes(12), |io, grid| io.clear(grid)), None);
    assert_eq!(refusal(Span::lanes(13), |io, grid| io.clear(grid)), bounds);
    assert_eq!(refusal(Span { lanes: 5, steps: 3 }, |io, grid| io.clear(grid)), bounds);
    assert_eq!(refusal(whole, |io, grid| io.clear(grid.later(1))), bounds);
    assert_eq!(refusal(whole, |io, grid| io.clear(grid.reversed(2))), bounds);
    assert_eq!(refusal(Span::lanes(1), |io, grid| io.clear(grid.in_lane(4))), bounds);
    let too_many = refusal(whole, |io, grid| io.store_all(grid, &[0.0.into(); 3]));
    assert_eq!(too_many, Some(PlanError::Size { buffer: "grid".into(), room: 2, count: 3 }));
}

#[test]
fn no_lane_writes_what_another_uses() {
    let race = Some(PlanError::Race("grid".into()));
    assert_eq!(refusal(Span::lanes(4), |io, grid| io.clear(grid.in_lane(0))), race);
    let copy = |from: fn(Place) -> Place| {
        move |io: &mut Io, grid: Place| {
            let value = io.load(from(grid.field(0)));
            io.store(grid.field(0), value);
        }
    };
    assert_eq!(refusal(Span::lanes(4), copy(|field| field.in_lane(1))), race);
    assert_eq!(refusal(Span::lanes(4), copy(|field| field.later(1))), None);
    assert_eq!(refusal(Span::lanes(8), copy(|field| field.later(1))), race);
    assert_eq!(refusal(Span::lanes(4), |io, grid| [grid; 2].into_iter().for_each(|place| io.clear(place))), race);
}

#[test]
fn given_and_foreign_buffers_are_not_written() {
    let mut memory = Memory::default();
    let given = memory.declare("given", Shape::ONE, Lifetime::Given);
    let in_sweep = Sweep::of(&memory, Span::lanes(1), |io, _| io.clear(given));
    assert_eq!(in_sweep.err(), Some(PlanError::ReadOnly("given".into())));
    let in_fold = Fold::once(&memory, Span::lanes(9), |_| vec![1.0.into()], |io, sums| io.store(given, sums[0]));
    assert_eq!(in_fold.err(), Some(PlanError::ReadOnly("given".into())));
    assert_eq!(refusal(Span::lanes(1), |io, _| io.clear(given)), Some(PlanError::Foreign));
}

#[test]
fn a_copy_is_refused_if_its_rows_could_race_or_do_not_fit() {
    let mut memory = Memory::default();
    let table = memory.declare("table", Shape::row(2).for_lanes(4).for_steps(3), Lifetime::Scratch);
    let own = memory.declare("own", Shape::row(2).for_lanes(8), Lifetime::Scratch);
    let number = memory.declare("number", Shape::ONE.for_lanes(8), Lifetime::Given);
    let refusal = |lanes, copy: RowCopy| Sweep::new(&memory, Span::lanes(lanes), vec![copy.into()]).err();
    assert_eq!(refusal(8, RowCopy::new(table, own).reading_step(number).reading_lane(number)), None);
    assert_eq!(refusal(4, RowCopy::new(own, table).writing_step(number)), None);
    assert_eq!(refusal(8, RowCopy::new(own, table).writing_step(number)), Some(PlanError::Bounds("table".into())));
    let race = Some(PlanError::Race("table".into()));
    assert_eq!(refusal(4, RowCopy::new(table, table).reading_lane(number)), race);
    let too_few = Some(PlanError::Size { buffer: "own".into(), room: 1, count: 2 });
    assert_eq!(refusal(4, RowCopy::new(table, own.field(0))), too_few);
}

#[test]
fn a_copy_takes_the_nearest_row_for_a_number_that_is_out_of_range() {
    for device in [Device::Cpu].into_iter().chain(Gpu::all().into_iter().take(1).map(Device::Gpu)) {
        let mut memory = Memory::default();
        let table = memory.declare("table", Shape::row(2).for_lanes(2).for_steps(3), Lifetime::Given);
        let numbers = memory.declare("numbers", Shape::row(2).for_lanes(4), Lifetime::Given);
        let found = memory.declare("found", Shape::row(2).for_lanes(4), Lifetime::Reported);
        let copy = RowCopy::new(table, found).reading_step(numbers.field(0)).reading_lane(numbers.field(1));
        let sweep = Sweep::new(&memory, Span::lanes(4), vec![copy.into()]).unwrap();
        let mut executor = Executor::new(&device, memory, 1, None).unwrap();
        executor.write(0, table, &(0..12).map(|value| value as f32).collect::<Vec<_>>());
        executor.write(0, numbers, &[1.0, 0.0, 2.0, 1.0, -5.0, 7.0, 1e9, -1.0]);
        executor.run(&[sweep.into()]);
        assert_eq!(
            executor.read(&[found]).wait().unwrap()[0].values(found),
            [4.0, 5.0, 10.0, 11.0, 2.0, 3.0, 8.0, 9.0]
        );
    }
}

/// An activation that the runtime has never heard of.
#[derive(Clone, Copy)]
struct Softsign;

impl Elementwise for Softsign {
    fn value<S: Scalar>(self, x: S) -> S {
        x / (x.abs() + 1.0)
    }
}

/// Network number k learns k + 1 outputs, of which output j is (k + 1)·x + j.
#[test]
fn a_fit_takes_three_networks_of_unlike_sizes() {
    const SAMPLES: usize = 48;
    const STEPS: u64 = 300;
    let target = |network: usize, output: usize, x: f32| (network + 1) as f32 * x + output as f32;
    let gpu = Gpu::all().into_iter().next().map(Device::Gpu);
    assert!(gpu.is_some() || std::env::var_os("CI").is_none(), "CI must have a GPU or a software adapter");
    for device in [Device::Cpu].into_iter().chain(gpu) {
        let mut memory = Memory::default();
        let row = Shape::row(Network::padded_inputs(1));
        let rows = memory.declare("inputs", row.for_lanes(SAMPLES), Lifetime::Given);
        let limit = memory.declare("limit", Shape::ONE, Lifetime::Given);
        let inputs = rows.field(0);
        let mut networks = Vec::new();
        let mut objectives = Vec::new();
        let mut forwards = Vec::new();
        for (index, widths) in [&[1, 8, 1][..], &[1, 70, 20, 2], &[1, 3]].into_iter().enumerate() {
            let network = Network::new(&mut memory, "network", widths, 0, LayerFunction::new(Softsign, None));
            let objective = Objective::new(&mut memory, &network, vec![inputs], |io, outputs, _| {
                let slope_part = io.load(inputs) * (index + 1) as f64;
                let error = |(output, &value): (usize, &Expr)| (value - slope_part - output as f64).square();
                let loss = sum(outputs.iter().enumerate().map(error));
                Loss { derivatives: gradient(loss, outputs), statistics: Vec::new() }
            });
            objectives.push(objective.unwrap());
            let outputs = memory.declare("outputs", Shape::row(index + 1).for_lanes(SAMPLES), Lifetime::Reported);
            forwards.push(Stage::Forward(Forward { network: network.clone(), inputs, outputs, only_if: None }));
            networks.push((network.parameters, outputs));
        }
        let forward = Sweep::new(&memory, Span::lanes(SAMPLES), forwards).unwrap();
        let options = FitOptions {
            samples: SAMPLES,
            largest_minibatch: SAMPLES,
            precision: Precision::Mixed,
            max_gradient_norm: limit,
            tallies_each_minibatch: false,
        };
        let fit = Fit::new(&memory, objectives, options, |_, _| {}).unwrap();

        let mut executor = Executor::new(&device, memory, 1, Some(fit)).unwrap();
        let xs: Vec<f32> = (0..SAMPLES).map(|sample| sample as f32 / SAMPLES as f32 - 0.5).collect();
        executor.write(0, rows, &xs.iter().flat_map(|&x| [x, 0.0, 0.0, 0.0]).collect::<Vec<_>>());
        executor.write(0, limit, &[10.0]);
        for &(parameters, _) in &networks {
            let count = executor.memory().count(parameters);
            executor.write(0, parameters, &(0..count).map(|index| (index as f32).sin() * 0.2).collect::<Vec<_>>());
        }
        let minibatch = |step: u64| Minibatch {
            positions: 0..SAMPLES,
            shuffle_key: step as u32,
            schedule: AdamSchedule::new(0.05 * (1.0 - step as f64 / STEPS as f64), step),
            argument: 0.0,
        };
        executor.fit(&(1..=STEPS).map(minibatch).collect::<Vec<_>>());
        executor.run(&[forward.into()]);

        for (network, &(_, outputs)) in networks.iter().enumerate() {
            let found = executor.read(&[outputs]).wait().unwrap()[0].values(outputs);
            for (row, &x) in found.chunks(network + 1).zip(&xs) {
                for (output, value) in row.iter().enumerate() {
                    assert!((value - target(network, output, x)).abs() < 0.05, "{device}, {network}: {value} at {x}");
                }
            }
        }
    }
}

#[test]
fn the_parts_of_a_sweep_take_turns_and_share_tables_on_every_device() {
    const LANES: usize = 70;
    let squares = Table::new(&(0..9).map(|row| [f64::from(row * row)]).collect::<Vec<_>>());
    let primes = Table::new(&[[2.0], [3.0], [5.0]]);
    for device in [Device::Cpu].into_iter().chain(Gpu::all().into_iter().map(Device::Gpu)) {
        let mut memory = Memory::default();
        let values = memory.declare("values", Shape::ONE.for_lanes(LANES), Lifetime::Saved);
        let change = |formula: &dyn Fn(Expr) -> Expr| {
            let stage = Stage::routine(&memory, |io, _| {
                let changed = formula(io.load(values));
                io.store(values, changed);
            });
            vec![stage.unwrap()]
        };
        let add_prime = |value: Expr| {
            let array = Array::new(2, 1);
            (0..2).for_each(|row| array.write(Expr::from(f64::from(row)), 0, &primes.row(value + f64::from(row))));
            value + array.read(value, 0..1)[0]
        };
        let parts = vec![change(&add_prime), change(&|value| squares.row(value)[0] - 8.0)];
        let sweep = Sweep::in_parts(&memory, Span { lanes: LANES, steps: 2 }, parts).unwrap();
        let mut executor = Executor::new(&device, memory, 2, None).unwrap();
        executor.write(1, values, &[1.0; LANES]);
        executor.sweep(&sweep, [0; 3]);
        let found = executor.read(&[values]).wait().unwrap();
        // 0 → 2 → −4 → −2 → −8, and 1 → 6 → 28 → 33 → 56.
        assert_eq!([0, 1].map(|instance| found[instance].values(values)), [[-8.0; LANES], [56.0; LANES]], "{device}");
    }
}

/// A GPU makes loops of such stores. They must still see the values from before any store.
#[test]
fn stores_that_repeat_a_formula_load_first_on_every_device() {
    const FIELDS: usize = 43;
    const LANES: usize = 3;
    for device in [Device::Cpu].into_iter().chain(Gpu::all().into_iter().map(Device::Gpu)) {
        let mut memory = Memory::default();
        let [shifted, doubled, scaled] = ["shifted", "doubled", "scaled"]
            .map(|name| memory.declare(name, Shape::row(FIELDS).for_lanes(LANES), Lifetime::Saved));
        let factors = memory.declare("factors", Shape::ONE.for_steps(FIELDS), Lifetime::Given);
        let sweep = Sweep::of(&memory, Span::lanes(LANES), |io, _| {
            for field in 0..FIELDS {
                let neighbour = io.load(shifted.field((field + FIELDS - 1) % FIELDS));
                io.store(shifted.field(field), neighbour);
                let own = io.load(doubled.field(field));
                io.store(doubled.field(field), own * 2.0);
                let factor = io.load(factors.at(field));
                io.store(scaled.field(field), factor * factor);
            }
        });
        let counting = |count: usize| (0..count).map(|index| index as f32).collect::<Vec<_>>();
        let mut executor = Executor::new(&device, memory, 1, None).unwrap();
        executor.write(0, shifted, &counting(LANES * FIELDS));
        executor.write(0, doubled, &counting(LANES * FIELDS));
        executor.write(0, factors, &counting(FIELDS));
        executor.sweep(&sweep.unwrap(), [0; 3]);
        let found = executor.read(&[shifted, doubled, scaled]).wait().unwrap().remove(0);
        let expected = |formula: fn(usize, usize) -> usize| -> Vec<f32> {
            (0..LANES * FIELDS).map(|index| formula(index - index % FIELDS, index % FIELDS) as f32).collect()
        };
        assert_eq!(found.values(shifted), expected(|row, field| row + (field + FIELDS - 1) % FIELDS), "{device}");
        assert_eq!(found.values(doubled), expected(|row, field| 2 * (row + field)), "{device}");
        assert_eq!(found.values(scaled), expected(|_, field| field * field), "{device}");
    }
}
