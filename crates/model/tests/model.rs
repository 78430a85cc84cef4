//! Networks, normalisers and their files.

use burn::tensor::{Device, Tensor};
use fdual_model::*;
use fdual_scalar::tensor::to_vec;
use fdual_scalar::{Elementwise, Single};
use rand::prelude::*;

fn actor() -> Actor {
    let mut policy = GaussianPolicy::new(2, &[5, 7, 3], 3, -0.5, &mut StdRng::seed_from_u64(0), &Device::flex());
    policy.mean = Mlp::new(&[2, 5, 7, 3, 3], 5.0, &mut StdRng::seed_from_u64(1), &Device::flex());
    let mut normaliser = Normaliser::new(2);
    normaliser.update(&[99.0, -1.0, 101.0, 1.0]);
    Actor { policy, normaliser, action_bounds: vec![[0.0, 1.0], [-3.0, 5.0], [f64::NEG_INFINITY, f64::INFINITY]] }
}

fn observations() -> Tensor<2> {
    let mut rng = StdRng::seed_from_u64(2);
    Tensor::from_floats(
        [(); 200].map(|()| [rng.random_range(97.0..103.0), rng.random_range(-3.0..3.0)]),
        &Device::flex(),
    )
}

#[test]
fn hidden_layers_start_orthogonal() {
    for (inputs, outputs) in [(3, 8), (8, 3), (520, 601), (601, 520)] {
        let network = Mlp::new(&[inputs, outputs, 1], 1.0, &mut StdRng::seed_from_u64(0), &Device::flex());
        let weight = network.layers[0].weight.val();
        let wide = if inputs < outputs { weight } else { weight.transpose() };
        let values = to_vec(wide);
        let rows: Vec<&[f32]> = values.chunks(inputs.max(outputs)).collect();
        for (index, row) in rows.iter().enumerate() {
            for (other_index, other) in rows.iter().enumerate() {
                let product: f64 = row.iter().zip(*other).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum();
                let expected = if index == other_index { 2.0 } else { 0.0 };
                assert!((product - expected).abs() < 1e-5, "{inputs} by {outputs}: {product}");
            }
        }
    }
}

#[test]
fn the_density_integrates_to_one_and_has_its_entropy() {
    let log_densities: Vec<f64> = (-8000..8000).map(|i| log_density(f64::from(i) * 1e-3, 0.3, -0.5)).collect();
    assert!((log_densities.iter().map(|log| log.exp() * 1e-3).sum::<f64>() - 1.0).abs() < 1e-9);
    assert!((log_densities.iter().map(|log| -log * log.exp() * 1e-3).sum::<f64>() - entropy(-0.5)).abs() < 1e-9);

    let policy = actor().policy;
    let at_mean = policy.log_prob(observations(), policy.mean.forward(observations()));
    assert!((f64::from(to_vec(at_mean)[0]) - 3.0 * log_density(0.0, 0.0, -0.5)).abs() < 1e-6);
    assert!((f64::from(to_vec(policy.entropy())[0]) - 3.0 * entropy(-0.5)).abs() < 1e-6);
}

#[test]
fn the_normaliser_has_the_moments_of_all_that_it_saw() {
    let mut normaliser = Normaliser::new(1);
    normaliser.update(&[101.0, 103.0, 105.0]);
    // The batch [107] by its moments about the mean so far.
    assert_eq!(normaliser.moments[0].merged(0.25, 4.0, 16.0), Moments::new(104.0, 5.0));
    normaliser.update(&[107.0]);
    let normalised = to_vec(normaliser.normalise(Tensor::from_floats([[109.0], [1e6]], &Device::flex())));
    assert!((normalised[0] - 5f32.sqrt()).abs() < 1e-6 && normalised[1] == 10.0);
}

#[test]
fn rewards_are_scaled_by_the_deviation_of_returns_within_episodes() {
    let mut normaliser = RewardNormaliser::new(1, 0.5);
    // The returns are 8, 12, then 8 and 12 again.
    [false, true, false, true].into_iter().for_each(|ended| normaliser.update(&[8.0], &[ended]));
    assert!((to_vec(normaliser.normalise(Tensor::<1>::from_floats([8.0], &Device::flex())))[0] - 4.0).abs() < 1e-6);
}

#[test]
fn actions_fill_their_bounds_and_stay_within_them() {
    let actions = to_vec(actor().act(observations()));
    let extremes = |column| {
        actions.iter().skip(column).step_by(3).fold([f32::MAX, f32::MIN], |[low, high], &a| [low.min(a), high.max(a)])
    };
    assert_eq!([extremes(0), extremes(1)], [[0.0, 1.0], [-3.0, 5.0]]);
    assert!(extremes(2)[1] > 1.0);
    assert_eq!([-2.0, 0.0, 0.5].map(|action| bounded_action(action, [-3.0, 5.0])), [-3.0, 1.0, 3.0]);
}

#[test]
fn saved_networks_act_as_before() {
    let folder = tempfile::tempdir().unwrap();
    let device = Device::flex();
    let path = folder.path().join("a file");
    actor().save(&path).unwrap();
    assert_eq!(to_vec(Actor::load(&path, &device).unwrap().act(observations())), to_vec(actor().act(observations())));

    let value = ValueNetwork::new(2, &[4], &mut StdRng::seed_from_u64(0), &device);
    let returns = Normaliser { moments: vec![Moments::new(1.0, 9.0)], count: 5.0 };
    let critic = Critic { value, normaliser: actor().normaliser, returns };
    critic.save(&path).unwrap();
    assert_eq!(
        to_vec(Critic::load(&path, &device).unwrap().evaluate(observations())),
        to_vec(critic.evaluate(observations()))
    );
}

#[test]
fn a_cut_off_or_foreign_file_is_refused_with_its_name() {
    let folder = tempfile::tempdir().unwrap();
    let device = Device::flex();
    let path = folder.path().join("policy.safetensors");
    actor().save(&path).unwrap();
    assert!(Critic::load(&path, &device).unwrap_err().to_string().ends_with("its format is `policy 1`"));
    let bytes = std::fs::read(&path).unwrap();
    for length in [0, 20, bytes.len() - 1] {
        std::fs::write(&path, &bytes[..length]).unwrap();
        assert!(Actor::load(&path, &device).unwrap_err().to_string().contains("policy.safetensors is not a whole"));
    }
}

#[test]
fn each_activation_and_its_slope_are_burns() {
    let device = Device::flex().autodiff();
    let inputs = [-1e4, -90.0, -8.5, -2.0, -0.3, -1e-3, 1e-3, 0.7, 3.0, 8.5, 90.0, 1e4];
    for activation in Activation::ALL {
        let tensor = Tensor::<1>::from_floats(inputs, &device).require_grad();
        let values = match activation {
            Activation::Tanh => tensor.clone().tanh(),
            Activation::Relu => burn::tensor::activation::relu(tensor.clone()),
            // Burn's own would overflow on the side that it does not take.
            Activation::Elu => tensor.clone().clamp_min(0.0) + tensor.clone().clamp_max(0.0).exp() - 1.0,
            Activation::Silu => burn::tensor::activation::silu(tensor.clone()),
        };
        let slopes = to_vec(tensor.grad(&values.clone().sum().backward()).unwrap());
        for ((input, value), slope) in inputs.into_iter().zip(to_vec(values)).zip(slopes) {
            let found = activation.with_slope(Single(input));
            assert!((found.value.0 - value).abs() <= 1e-6 * (1.0 + value.abs()), "{activation:?} at {input}");
            assert!((found.slope.0 - slope).abs() <= 2e-6, "the slope of {activation:?} at {input}");
        }
    }
}

#[test]
fn normalised_layers_are_burns_layer_norm() {
    let device = Device::flex();
    let nonlinearity = Nonlinearity { activation: Activation::Tanh, normalise: true };
    let network = Mlp::of(&Architecture::new(2, &[5], 3, nonlinearity), 1.0, &mut StdRng::seed_from_u64(0), &device);
    let inputs = observations() - 100.0;
    let normalised = burn::nn::LayerNormConfig::new(5).init(&device).forward(network.layers[0].forward(inputs.clone()));
    let difference = network.layers[1].forward(normalised.tanh()) - network.forward(inputs);
    assert!(to_vec(difference.abs().max())[0] < 1e-5);
}

#[test]
fn only_a_plain_tanh_policy_is_saved_in_the_first_format() {
    for activation in Activation::ALL {
        for normalise in [false, true] {
            let mut saved = actor();
            saved.policy.mean.nonlinearity = Nonlinearity { activation, normalise };
            let is_plain = activation == Activation::Tanh && !normalise;
            assert_eq!(Actor::format_of(&saved.to_tensors()), if is_plain { "policy 1" } else { "policy 2" });
            let loaded = Actor::from_bytes(&saved.to_bytes(), "a file".as_ref(), &Device::flex()).unwrap();
            assert_eq!(loaded.policy.mean.architecture(), saved.policy.mean.architecture());
        }
    }
}
