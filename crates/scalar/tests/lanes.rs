//! Recorded programs on SIMD lanes give what the same formula gives on `f64`.

use fdual_scalar::lanes::{Code, Engine, LANES};
use fdual_scalar::{
    Array, Expr, Indexing, Key, Mask, Program, Random, Scalar, Table, Word, for_each_below, gradient, only_if, repeat,
    repeat_while, trace, when,
};
use rand::prelude::*;

/// Runs `formula` on one row of inputs a lane, and returns one row of outputs a lane. All engines must agree.
fn run(rows: &[Vec<f32>], formula: impl FnOnce(&[Expr]) -> Vec<Expr>) -> Vec<Vec<f32>> {
    let program = trace(|| formula(&(0..rows[0].len()).map(Expr::input).collect::<Vec<_>>()));
    let reference = run_on(Engine::Interpreter, &program, rows);
    for engine in Engine::available() {
        let same = |(a, b): (&f32, f32)| *a == b || (a.is_nan() && b.is_nan());
        assert!(reference.concat().iter().zip(run_on(engine, &program, rows).concat()).all(same), "{engine:?}");
    }
    reference
}

fn run_on(engine: Engine, program: &Program, rows: &[Vec<f32>]) -> Vec<Vec<f32>> {
    let code = Code::for_engine(program, engine);
    let mut machine = code.machine();
    let mut results = Vec::new();
    for block in rows.chunks(LANES) {
        let column = |input: usize| std::array::from_fn(|lane| block[lane % block.len()][input]);
        (0..program.inputs).for_each(|input| *machine.input(input) = column(input));
        machine.run();
        let row = |lane| (0..program.outputs.len()).map(|output| machine.output(output)[lane]).collect();
        results.extend((0..block.len()).map(row));
    }
    results
}

/// A random formula with nested loops and branches. Its values are small integers, so every precision is exact.
fn random_formula<S: Scalar>(seed: u64, depth: u32, mut pool: Vec<S>, outputs: usize) -> Vec<S> {
    let mut rng = StdRng::seed_from_u64(seed);
    let wrap = |x: S| x - (x * 0.125).floor() * 8.0 - 3.0;
    for _ in 0..rng.random_range(0..12) {
        let [a, b, c] = [(); 3].map(|()| *pool.choose(&mut rng).unwrap());
        let state: Vec<S> = (0..rng.random_range(1..5)).map(|_| *pool.choose(&mut rng).unwrap()).collect();
        let inner = rng.random();
        let nested =
            |extra: &[S]| random_formula(inner, depth - 1, [&pool[pool.len() - 2..], extra].concat(), state.len());
        let either = |mask: Mask<S>, yes: Vec<S>, no: &[S]| -> Vec<S> {
            yes.into_iter().zip(no).map(|(yes, &no)| mask.select(yes, no)).collect()
        };
        let changed = |change: &dyn Fn(&mut Vec<S>)| {
            let mut state = state.clone();
            change(&mut state);
            state
        };
        let new = match rng.random_range(0..if depth == 0 { 6 } else { 10 }) {
            0 => vec![wrap(a * b + c)],
            1 => vec![wrap(c - a * b), -a],
            2 => vec![wrap(a * b - c), S::from(2.0)],
            3 => vec![a.min(-b), a.max(c).abs()],
            4 => vec![(a.below(b) | !c.above(0.0)).select(a, -c)],
            5 => vec![wrap(a - b)],
            6 => changed(&|state| when(a.below(b), state, |state| *state = either(a.below(b), nested(state), state))),
            7 => match only_if(a.below(b), || nested(&state)) {
                Some(values) => either(a.below(b), values, &state),
                None => state.clone(),
            },
            8 => changed(&|state| repeat(3, state, |_: S, state| *state = nested(state))),
            _ => changed(&|state| {
                repeat_while(4, state, |index: S, state| {
                    *state = either(index.below(a) | index.below(1.0), nested(state), state);
                    (index + 1.0).below(a)
                })
            }),
        };
        pool.extend(new);
    }
    (0..outputs).map(|_| pool[pool.len() - 1 - rng.random_range(0..pool.len().min(8))]).collect()
}

#[test]
fn random_programs_with_control_flow_match_plain_evaluation() {
    let mut rng = StdRng::seed_from_u64(0);
    for seed in 0..1500 {
        let row = |rng: &mut StdRng| (0..4).map(|_| rng.random_range(-3..5) as f32).collect::<Vec<_>>();
        // Lanes that all agree skip branches; lanes that differ take them together.
        let rows = [vec![row(&mut rng); LANES], (0..LANES).map(|_| row(&mut rng)).collect()].concat();
        let results = run(&rows, |inputs| random_formula(seed, 3, inputs.to_vec(), 6));
        for (row, result) in rows.iter().zip(results).skip(LANES - 1).step_by(8) {
            let expected = random_formula(seed, 3, row.iter().map(|&x| f64::from(x)).collect(), 6);
            assert_eq!(result, expected.iter().map(|&x| x as f32).collect::<Vec<_>>(), "seed {seed}");
        }
    }
}

#[test]
fn a_replayed_program_gives_what_it_gave() {
    let mut rng = StdRng::seed_from_u64(1);
    for seed in 0..300 {
        let rows: Vec<Vec<f32>> =
            (0..LANES).map(|_| (0..4).map(|_| rng.random_range(-3..5) as f32).collect()).collect();
        let formula = |inputs: &[Expr]| random_formula(seed, 3, inputs.to_vec(), 6);
        let program = trace(|| formula(&(0..4).map(Expr::input).collect::<Vec<_>>()));
        // A constant input, a repeated one and a negated one each meet the sharing of repeats in their own way.
        let changed = |inputs: &[Expr]| [inputs[0], 2.0.into(), inputs[0], -inputs[3]];
        let replayed = run(&rows, |inputs| program.replay(&changed(inputs)));
        assert_eq!(replayed, run(&rows, |inputs| formula(&changed(inputs))), "seed {seed}");
    }
}

#[test]
fn more_live_values_than_registers_are_kept() {
    fn formula<S: Scalar>(seed: u64, inputs: &[S]) -> Vec<S> {
        let mut rng = StdRng::seed_from_u64(seed);
        let mut values = inputs.to_vec();
        for round in 0..60 {
            let chosen = (0..4).map(|_| *values.choose(&mut rng).unwrap()).collect();
            values.extend(random_formula(seed * 100 + round, (round % 8 / 7) as u32, chosen, 2));
        }
        values
    }
    let rows: Vec<Vec<f32>> =
        (0..LANES).map(|lane| (0..40).map(|i| ((lane * i + i / 3) % 8) as f32 - 3.0).collect()).collect();
    for seed in 0..50 {
        let expected = formula(seed, &rows[5].iter().map(|&x| f64::from(x)).collect::<Vec<_>>());
        assert_eq!(
            run(&rows, |inputs| formula(seed, inputs))[5],
            expected.iter().map(|&x| x as f32).collect::<Vec<_>>()
        );
    }
}

#[test]
fn functions_have_float32_accuracy() {
    let rows: Vec<Vec<f32>> = (-8000..8000).map(|i| vec![i as f32 * 0.01, (i as f32 * 0.01).exp()]).collect();
    let results = run(&rows, |x| vec![x[0].sin_cos().0, x[0].sin_cos().1, x[0].exp(), x[1].ln()]);
    for (row, result) in rows.iter().zip(results) {
        let x = f64::from(row[0]);
        let y = f64::from(row[1]);
        let error = |i: usize, exact: f64| (f64::from(result[i]) - exact).abs();
        assert!(error(0, x.sin()) < 3e-7 && error(1, x.cos()) < 3e-7, "sin_cos({x})");
        assert!(error(2, x.exp()) < 3e-7 * x.exp(), "exp({x})");
        assert!(error(3, y.ln()) <= 3e-7 * y.ln().abs(), "ln({y})");
    }
}

#[test]
fn functions_keep_special_values() {
    let rows = [0.0, -200.0, f32::INFINITY, f32::NAN].map(|x| vec![x]);
    let results = run(&rows, |x| vec![x[0].exp(), x[0].ln(), x[0].finite().0]);
    assert_eq!(format!("{results:?}"), "[[1.0, -inf, 1.0], [0.0, NaN, 1.0], [inf, inf, 0.0], [NaN, NaN, 0.0]]");
}

#[test]
fn constants_fold_and_repeats_are_shared() {
    let program = trace(|| {
        let x = Expr::input(0);
        let y = Expr::input(1);
        vec![(x * 1.0 + y * 0.0) * y + (-y) * x + Expr::from(4.0).sqrt() * x]
    });
    assert_eq!(program.operations(), 1);
}

#[test]
fn gradients_match_finite_differences() {
    fn formula<S: Scalar>(x: &[S]) -> S {
        let smooth = (x[0] * x[1]).exp() / x[2].sqrt() - x[2].ln() * x[0].sin_cos().0;
        -(smooth + x[0].min(x[1]) * (-x[1]).max(x[0]).abs() + x[0].below(0.2).select(x[1].square(), -x[2]))
    }
    let mut rng = StdRng::seed_from_u64(1);
    let row = |_| vec![rng.random_range(-1.0..1.0), rng.random_range(-1.0..1.0), rng.random_range(0.5..2.0)];
    let rows: Vec<Vec<f32>> = (0..200).map(row).collect();
    for (row, result) in rows.iter().zip(run(&rows, |x| gradient(formula(x), x))) {
        for (i, &found) in result.iter().enumerate() {
            let at = |shift| formula(&[0, 1, 2].map(|j| f64::from(row[j]) + if i == j { shift } else { 0.0 }));
            assert!((f64::from(found) - (at(1e-7) - at(-1e-7)) / 2e-7).abs() < 1e-5, "{row:?}");
        }
    }
}

#[test]
fn detach_stops_the_gradient() {
    assert_eq!(run(&[vec![3.0]], |x| gradient(x[0] * x[0].detach(), x)), [[3.0]]);
}

/// The known answers that Random123 publishes for threefry2x32 with 13 rounds: counter, key, result.
#[test]
fn keys_follow_threefry() {
    let cases: [[u32; 6]; 3] = [
        [0, 0, 0, 0, 0x9d1c5ec6, 0x8bd50731],
        [!0, !0, !0, !0, 0xfd36d048, 0x2d17272c],
        [0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344, 0xba3e4725, 0xf27d669e],
    ];
    let rows = cases.map(|case| case[..4].iter().map(|&word| f32::from_bits(word)).collect());
    let results = run(&rows, |x| {
        let [a, b, c, d] = [0, 1, 2, 3].map(|i| Word::from_bits(x[i]));
        Key([c, d]).derive([a, b]).0.map(Word::to_bits).to_vec()
    });
    for (case, result) in cases.iter().zip(results) {
        assert_eq!([result[0].to_bits(), result[1].to_bits()], case[4..]);
    }
}

#[test]
fn draws_have_the_right_moments_and_are_uncorrelated() {
    let rows: Vec<Vec<f32>> = (0..100_000).map(|lane| vec![f32::from_bits(lane)]).collect();
    let draws = run(&rows, |x| {
        let mut random = Random::new(Key([Word::from_bits(x[0]), 7.into()]));
        let unit = 3f64.sqrt();
        vec![random.normal(), random.normal(), random.uniform(-unit, unit), random.split().normal()]
    });
    let mean = |of: &dyn Fn(&[f32]) -> f32| draws.iter().map(|row| f64::from(of(row))).sum::<f64>() / 1e5;
    for i in 0..4 {
        assert!(mean(&|row| row[i]).abs() < 0.015);
        for j in 0..4 {
            assert!((mean(&|row| row[i] * row[j]) - f64::from(i == j)).abs() < 0.02);
        }
    }
    assert!((mean(&|row| row[0].powi(4)) - 3.0).abs() < 0.15);
}

/// Loads and stores at indices that differ between lanes, that all lanes share, and that lie outside the rows.
fn indexed_formula<S: Indexing>(inputs: &[S]) -> Vec<S> {
    let table = Table::new(&[[1.0, 7.0], [2.0, 7.0], [4.0, 7.0], [8.0, 7.0], [16.0, 7.0]]);
    let array = Array::new(4, 2);
    repeat(4, &mut (), |row: S, _| array.write(row, 0, &[table.row(row)[0] + inputs[0], row]));
    let before = array.read(inputs[1], 0..2);
    array.write(inputs[2], 0, &table.row(inputs[3]));
    let mut total = S::from(0.0);
    for_each_below(inputs[0], 4, &mut total, |row, is_own, total| *total += is_own.0 * array.read(row, 0..1)[0]);
    [before, array.read(inputs[1], 0..2), vec![total]].concat()
}

#[test]
fn tables_and_arrays_match_plain_evaluation() {
    let mut rng = StdRng::seed_from_u64(0);
    let mut index = || if rng.random_bool(0.05) { 1e20 } else { rng.random_range(-4..14) as f32 / 2.0 };
    let rows: Vec<Vec<f32>> =
        (0..20 * LANES).map(|_| vec![(index() % 5.0).floor(), index(), index(), index()]).collect();
    for (row, found) in rows.iter().zip(run(&rows, indexed_formula)) {
        let expected = indexed_formula(&row.iter().copied().map(f64::from).collect::<Vec<_>>());
        assert_eq!(found.into_iter().map(f64::from).collect::<Vec<_>>(), expected, "{row:?}");
    }
    assert_eq!(indexed_formula(&[2.0, 1.0, 1.5, 9.0]), [4.0, 1.0, 16.0, 7.0, 19.0]);
}
