import json

import gymnasium
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from safetensors.numpy import load_file, save_file


def test_the_graph_holds_the_normaliser_and_the_bounds(train, tmp_path):
    """Observations with mean 100, bounds [0, 1] and [-3, 5], and one action with none."""
    train("Hopper-v5 --device cpu --steps 1 --out run")
    rng, path = np.random.default_rng(0), tmp_path / "run/policy.safetensors"
    policy = load_file(path) | {
        "observation.mean": np.full(11, 100, np.float32),
        "observation.variance": rng.uniform(0.5, 4, 11).astype(np.float32),
        "layers.2.weight": rng.normal(0, 0.2, (64, 3)).astype(np.float32),
        "action.low": np.array([0, -3, -np.inf], np.float32),
        "action.high": np.array([1, 5, np.inf], np.float32),
    }
    save_file(policy, path, metadata={"fdual": "policy 1"})
    train("export run --onnx policy.onnx")
    onnx.checker.check_model(onnx.load(tmp_path / "policy.onnx"), full_check=True)

    observations = (100 + rng.standard_t(2, (500, 11))).astype(np.float32)
    (actions,) = onnxruntime.InferenceSession(tmp_path / "policy.onnx").run(["actions"], {"observations": observations})
    values = ((observations.astype(np.float64) - 100) / np.sqrt(policy["observation.variance"] + 1e-8)).clip(-10, 10)
    for layer in range(3):
        values = (np.tanh(values) if layer else values) @ policy[f"layers.{layer}.weight"] + policy[
            f"layers.{layer}.bias"
        ]
    expected = (values * [0.5, 4, 1] + [0.5, 1, 0]).clip(policy["action.low"], policy["action.high"])
    assert actions.dtype == np.float32
    assert np.abs(actions - expected).max() < 1e-5
    assert [*actions.min(0)[:2], *actions.max(0)[:2]] == [0, -3, 1, 5]


ACTIVATIONS = {
    "tanh": torch.nn.Tanh(),
    "relu": torch.nn.ReLU(),
    "elu": torch.nn.ELU(),
    "silu": torch.nn.SiLU(),
}


@pytest.mark.parametrize("normalise", ["false", "true"])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_the_graph_and_the_file_have_pytorchs_layers(train, tmp_path, activation, normalise):
    model = f"--set model.activation={activation} --set model.normalise={normalise} --set model.hidden=20,9"
    train(f"Hopper-v5 --device cpu --steps 20k {model} --out run")
    train("export run --onnx policy.onnx")
    onnx.checker.check_model(onnx.load(tmp_path / "policy.onnx"), full_check=True)
    policy = {name: torch.tensor(values) for name, values in load_file(tmp_path / "run/policy.safetensors").items()}

    standard = torch.randn(500, 11, generator=torch.Generator().manual_seed(0))
    observations = policy["observation.mean"] + standard * (policy["observation.variance"] + 1e-8).sqrt()
    values = standard
    for layer in range(3):
        if layer and normalise == "true":
            values = torch.nn.functional.layer_norm(values, values.shape[1:])
        if layer:
            values = ACTIVATIONS[activation](values)
        values = values @ policy[f"layers.{layer}.weight"] + policy[f"layers.{layer}.bias"]
    (actions,) = onnxruntime.InferenceSession(tmp_path / "policy.onnx").run(
        None, {"observations": observations.numpy()}
    )
    assert actions.std() > 0.05
    assert np.abs(actions - values.clamp(-1, 1).numpy()).max() < 1e-5


def test_an_exported_policy_scores_the_same_in_gymnasium(train, tmp_path):
    """A young cheetah flips over in some episodes, so 5% is three standard errors only with this many."""
    episodes = 400
    train("HalfCheetah-v5 --device cpu --steps 400k --out run")
    train("export run --onnx policy.onnx")
    session, env, total = onnxruntime.InferenceSession(tmp_path / "policy.onnx"), gymnasium.make("HalfCheetah-v5"), 0
    for seed in range(episodes):
        observation, _ = env.reset(seed=seed)
        for _ in range(1000):
            (actions,) = session.run(None, {"observations": observation[None].astype(np.float32)})
            observation, reward, *_ = env.step(actions[0])
            total += reward
    ours = json.loads(train("eval run --episodes 4000 --json"))["mean_return"]
    assert ours > 1000
    assert total / episodes == pytest.approx(ours, rel=0.05)
