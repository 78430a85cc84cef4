"""The examples in NumPy learn, and those that stand for another program's task agree with it."""

import json
import re
import subprocess
from pathlib import Path

import gymnasium
import numpy as np
import onnxruntime
import pytest
from dm_control import suite

import fdual
from numpy_tasks import EXAMPLES, example
from toys import ON_ANY_CPU

CONTROL_SUITE = {"CheetahRun": ("cheetah", "run"), "WalkerWalk": ("walker", "walk")}


def flat(observation):
    return np.hstack([np.ravel(part) for part in observation.values()])


@pytest.mark.parametrize(
    "name", ["quadrotor.py", "arm.py", "hopper.py", *(f"control_suite.py:{name}" for name in CONTROL_SUITE)]
)
def test_each_passes_its_check(name):
    fdual.check(example(name), episodes=2, steps=30)


def test_the_quadrotor_hovers():
    # Staying anywhere in bounds earns 125, and sitting at the origin from the start 250.
    assert fdual.train(example("quadrotor.py"), steps="500k").summary["eval_return"] > 210


def test_the_arm_reaches_its_targets():
    curves = {}
    run = fdual.train(example("arm.py"), callback=curves.update)
    assert run.summary["eval_return"] > 65 and curves["metrics/within_2_cm"] > 30


def test_hopper_in_python_is_the_built_in_one_step_for_step():
    built_in, written = fdual.make("Hopper-v5"), fdual.make(example("hopper.py"))
    built_in.action_space.seed(0)
    written.reset()
    ends = 0
    for step in range(500):
        if step == 0 or not built_in._running:
            built_in.reset(seed=step)
        written.set_state(*np.split(built_in.state_vector(), 2))
        action = built_in.action_space.sample()
        *expected, expected_info = built_in.step(action)
        *found, info = written.step(action)
        np.testing.assert_allclose(np.hstack(found), np.hstack(expected), rtol=1e-4, atol=1e-4)
        assert info == pytest.approx({name: expected_info[name] for name in info}, abs=1e-4)
        ends += expected[2]
    assert ends > 10


@pytest.mark.parametrize("name", CONTROL_SUITE)
def test_rewards_are_dm_controls_and_the_exported_policy_plays_there(name):
    task = example(f"control_suite.py:{name}")
    run = fdual.train(task, steps="2M", config=ON_ANY_CPU)
    run.policy.export("policy.onnx")
    policy = onnxruntime.InferenceSession("policy.onnx")
    ours = fdual.make(task)
    theirs = suite.load(*CONTROL_SUITE[name], task_kwargs={"random": 1})
    assert gymnasium.spaces.Box(-1, 1, theirs.action_spec().shape) == ours.action_space

    def act(moment):
        return policy.run(None, {policy.get_inputs()[0].name: flat(moment.observation)[None].astype("f")})[0][0]

    errors = []
    moment = theirs.reset()
    while not moment.last():
        action = act(moment)
        ours.reset()
        ours.set_state(theirs.physics.data.qpos, theirs.physics.data.qvel)
        observation, reward, *_ = ours.step(action)
        moment = theirs.step(action)
        assert reward == pytest.approx(moment.reward, abs=1e-4)
        errors.append(max(abs(observation - flat(moment.observation)) / (1 + abs(observation))))
    assert np.median(errors) < 1e-4 and np.quantile(errors, 0.99) < 1e-2

    # One episode's return depends too much on how the robot lies at its start.
    episodes = 40
    earned = 0.0
    for _ in range(episodes):
        moment = theirs.reset()
        while not moment.last():
            moment = theirs.step(act(moment))
            earned += moment.reward
    assert earned / episodes > 0.8 * run.summary["eval_return"] > 400


def test_the_tutorial_works_as_it_is_written():
    blocks = re.findall(r"```(\w+)\n(.*?)```", (EXAMPLES.parent.parent / "docs/tutorial.md").read_text(), re.DOTALL)
    robot, task, training, export, playing = (text for _, text in blocks)
    Path("cart.xml").write_text(robot)
    Path("swing.py").write_text(task)
    subprocess.run(["sh", "-ec", training + export], check=True)
    assert json.loads(Path("runs/swing/summary.json").read_text())["eval_return"] > 450
    played = {}
    exec(playing, played)
    np.testing.assert_allclose(played["data"].site("tip").xpos, [0.5, 0, 0.6], atol=0.1)
