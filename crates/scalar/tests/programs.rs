//! The mistakes that a formula can make, and what the verifier and the printer make of programs.

use std::panic::catch_unwind;

use fdual_scalar::lanes::Code;
use fdual_scalar::*;

fn random() -> Random {
    Random::new(Key([1.into(), 2.into()]))
}

fn outputs(program: &Program) -> Vec<f32> {
    let code = Code::new(program);
    let mut machine = code.machine();
    machine.run();
    (0..code.outputs()).map(|output| machine.output(output)[0]).collect()
}

/// Halves a positive input three times.
fn with_control_flow() -> Vec<Expr> {
    let mut value = Expr::input(0);
    when(value.above(0.0), &mut value, |value| repeat(3, value, |_: Expr, value| *value = *value * 0.5));
    vec![value]
}

#[test]
fn a_value_of_an_earlier_recording_is_an_error() {
    let mut kept = None;
    trace(|| vec![kept.insert((Expr::input(0).sqrt(), random())).0]);
    let (value, mut stream) = kept.unwrap();
    assert_eq!(try_trace(|| vec![Expr::input(0).exp() + value]), Err(TraceError::StaleValue));
    assert_eq!(try_trace(|| vec![stream.normal()]), Err(TraceError::StaleValue));
}

#[test]
fn a_value_that_slips_out_of_a_branch_is_an_error() {
    let escaping = try_trace(|| {
        let mut state = Expr::input(0);
        let mut slipped = state;
        when(state.above(0.0), &mut state, |state| slipped = state.sqrt());
        vec![state + slipped]
    });
    assert!(matches!(escaping, Err(TraceError::Invalid(ProgramError::OutOfScope(_)))));
}

#[test]
fn a_loop_draws_anew_in_each_round_or_is_an_error() {
    let last_two = |draw: fn(&mut Random, Expr) -> Expr| {
        try_trace(|| {
            let mut random = random();
            let mut drawn = [Expr::from(0.0); 2];
            repeat(5, &mut drawn, |index, drawn| *drawn = [drawn[1], draw(&mut random, index)]);
            drawn.to_vec()
        })
    };
    assert_eq!(last_two(|random, _| random.normal()), Err(TraceError::RepeatedDraw));
    assert_eq!(last_two(|random, _| random.split().uniform(0.0, 1.0)), Err(TraceError::RepeatedDraw));
    let drawn = outputs(&last_two(|random, index| random.for_round(index).normal()).unwrap());
    assert_ne!(drawn[0], drawn[1]);

    let nested = last_two(|random, _| {
        let mut total = Expr::from(0.0);
        repeat(2, &mut total, |inner, total| *total += random.for_round(inner).normal());
        total
    });
    assert_eq!(nested, Err(TraceError::RepeatedDraw));
}

#[test]
fn control_flow_has_no_gradient() {
    let differentiated = try_trace(|| gradient(with_control_flow()[0], &[Expr::input(0)]));
    assert_eq!(differentiated, Err(TraceError::ControlFlowInGradient));
}

#[test]
fn a_panic_leaves_the_outer_recording_in_place() {
    let program = trace(|| {
        let input = Expr::input(0);
        assert!(catch_unwind(|| trace(|| panic!("a formula fails"))).is_err());
        vec![input.sqrt()]
    });
    assert_eq!(program, trace(|| vec![Expr::input(0).sqrt()]));
    assert!(catch_unwind(|| Expr::input(0)).is_err(), "no recording may be left behind");
}

#[test]
fn a_loop_with_no_reachable_limit_is_an_error() {
    let uncounted =
        try_trace(|| Expr::iterate(&[Expr::input(0)], 1, |state| (vec![state[0] * 2.0], state[0].above(0.0))));
    let past_float32 = try_trace(|| {
        let mut value = Expr::input(0);
        repeat(1 << 25, &mut value, |_: Expr, value| *value = value.sqrt());
        vec![value]
    });
    for traced in [uncounted, past_float32] {
        assert!(matches!(traced, Err(TraceError::Invalid(ProgramError::Unbounded(_)))));
    }
}

#[test]
fn a_loop_whose_condition_could_stay_nonzero_is_an_error() {
    let undefined_factor = try_trace(|| {
        Expr::iterate(&[0.0.into()], 1, |state| {
            let count = state[0] + 1.0;
            (vec![count], Mask(Expr::input(0)) & count.below(5.0))
        })
    });
    assert!(matches!(undefined_factor, Err(TraceError::Invalid(ProgramError::Unbounded(_)))));

    let mended = trace(|| {
        let mut rounds = Expr::from(0.0);
        repeat_while(5, &mut rounds, |_: Expr, rounds| {
            *rounds += Expr::from(1.0);
            Mask(Expr::input(0))
        });
        vec![rounds]
    });
    assert_eq!(Code::new(&mended).run_once(&[f32::INFINITY]), [5.0]);
}

#[test]
fn a_program_that_could_run_for_days_is_not_one_to_store() {
    let nested = |rounds| {
        trace(|| {
            let mut value = Expr::input(0);
            repeat(rounds, &mut value, |_: Expr, value| repeat(rounds, value, |_: Expr, value| *value = value.sqrt()));
            vec![value]
        })
    };
    assert!(CheckedProgram::try_from(nested(1000)).is_ok());
    assert!(matches!(CheckedProgram::try_from(nested(1 << 20)), Err(ProgramError::TooLarge { .. })));
}

#[test]
fn the_verifier_names_each_kind_of_damage() {
    let sound = trace(with_control_flow);
    let verdict = |damage: &dyn Fn(&mut Program)| {
        let mut program = sound.clone();
        damage(&mut program);
        program.verify().unwrap_err()
    };
    assert!(matches!(verdict(&|program| program.outputs[0] = 99), ProgramError::OutOfScope(99)));
    assert!(matches!(verdict(&|program| program.inputs = 0), ProgramError::BadOperation(0)));
    assert!(matches!(verdict(&|program| program.values = 2), ProgramError::BadDefinition(_)));
    assert!(matches!(verdict(&|program| program.body.push(sound.body[0].clone())), ProgramError::MisplacedLeaf(0)));
    let taking_the_input = verdict(&|program| {
        let Some(Statement::Skip { merges, .. }) = program.body.last_mut() else { panic!("it ends in the branch") };
        merges[0].taken = 0;
    });
    assert_eq!(taking_the_input, ProgramError::NotLocal(0));
}

#[test]
fn the_printer_shows_branches_and_loops() {
    let printed = trace(with_control_flow).to_string();
    let expected = "
v2 = less v1 v0
when v2
  loop
    v3 = first v1 then v8
    v4 = first v0 then v6
    v6 = mul v4 v5
    v8 = add v3 v7
    v10 = less v8 v9
  while v10
  v11 = last v8
  v12 = last v6
v13 = v12 or else v0
return v13";
    assert!(printed.ends_with(expected), "{printed}");
}

#[test]
fn a_detached_use_does_not_keep_a_product_from_being_fused() {
    let fused_products = |logged: fn(Expr) -> Expr| {
        let program = trace(|| {
            let product = Expr::input(0) * Expr::input(1);
            vec![product + 1.0, logged(product.sqrt())]
        });
        program.to_string().matches("muladd").count()
    };
    assert_eq!([fused_products(|value| value), fused_products(Expr::detach)], [0, 1]);
}

#[test]
fn forward_derivatives_match_differences() {
    fn formula<S: Scalar>(x: S) -> S {
        let (sine, cosine) = x.sin_cos();
        let mut value = (x.abs().sqrt() + 1.0).ln().mul_add(sine, cosine) / (x.exp() + x.floor() + 9.0);
        repeat(2, &mut value, |_: S, value| *value = *value * x.clip(-1.0, 1.0) - (x.square() + 1.0).recip());
        value
    }
    for x in [-2.3, -0.4, 0.7, 1.9] {
        let difference = (formula(x + 1e-6) - formula(x - 1e-6)) / 2e-6;
        assert!((formula(Sloped::variable(x)).slope - difference).abs() < 1e-8, "{x}");
    }
}
