"""The parts of a `Dict` that the policy and the critic see."""

import gymnasium
import numpy as np
import onnxruntime
import pytest
from gymnasium import spaces
from safetensors.numpy import load_file

import fdual
from toys import SMALL, Constant

PARTS = {"goal": spaces.Box(-1, 1, (1,)), "bias": spaces.Box(-1, 1, (2,)), "secret": spaces.Box(90, 110, (3,))}


class Aim(gymnasium.Env):
    """Pays for repeating the goal."""

    action_space = spaces.Box(-1, 1, (1,))

    def __init__(self, keys=tuple(PARTS)):
        self.observation_space = spaces.Dict({key: PARTS[key] for key in keys})

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        parts = {key: self.np_random.uniform(box.low, box.high).astype(np.float32) for key, box in PARTS.items()}
        self.goal = parts["goal"]
        return {key: parts[key] for key in self.observation_space}, {}

    def step(self, action):
        reward = -float(np.abs(action - self.goal).item())
        return self.reset()[0], reward, True, False, {}


def test_the_policy_needs_only_its_own_keys_and_the_critic_has_its_own_normaliser():
    keys = {"model.policy_keys": ["goal", "bias"], "model.critic_keys": "secret,goal", "model.activation": "relu"}
    run = fdual.train(Aim, steps="30k", config={**keys, "rollout": {"envs": 16, "steps": 64}})
    assert run.summary["eval_return"] > -0.1
    policy, value = (load_file(run.path / f"{name}.safetensors") for name in ("policy", "value"))
    np.testing.assert_allclose(policy["observation.mean"], [0, 0, 0], atol=0.1)
    np.testing.assert_allclose(value["observation.mean"], [0, 100, 100, 100], atol=0.3)

    action, _ = run.policy.predict({"bias": np.zeros(2), "goal": np.array([0.5])}, deterministic=True)
    assert action == pytest.approx([0.5], abs=0.15)
    run.policy.export("policy.onnx")
    (exported,) = onnxruntime.InferenceSession("policy.onnx").run(None, {"observations": np.float32([[0.5, 0, 0]])})
    assert exported[0] == pytest.approx(action, abs=1e-5)
    without_secret = fdual.evaluate(run, lambda: Aim(["goal", "bias"]))
    assert without_secret.mean() == pytest.approx(run.summary["eval_return"])

    assert fdual.resume(run, Aim, steps="32k").summary["steps"] >= 32_000
    follower = fdual.train(Aim, steps=1, init=run, config={"update.learning_rate": 0})
    assert follower.summary["eval_return"] > -0.1


def test_a_vector_environment_is_evaluated_on_the_policys_keys():
    envs = gymnasium.vector.SyncVectorEnv([Aim] * 4)
    run = fdual.train(envs, steps=128, config={**SMALL, "model.policy_keys": "goal"})
    assert load_file(run.path / "value.safetensors")["observation.mean"].shape == (6,)
    assert fdual.evaluate(run, envs).mean() == pytest.approx(run.summary["eval_return"])


def test_keys_that_are_not_there_are_refused_by_name():
    with pytest.raises(ValueError, match=r"`model.critic_keys` has 'gaol', but the observation's keys are \['bias'"):
        fdual.train(Aim, config={"model.critic_keys": ["gaol"]})
    with pytest.raises(
        ValueError, match=r"`model.policy_keys` chooses from a Dict, but the observation space is a Box"
    ):
        fdual.train(Constant, config={"model.policy_keys": ["goal"]})
