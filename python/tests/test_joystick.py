"""A robot with torque motors learns to follow commands, and then does so in plain MuJoCo."""

import json
import subprocess
import sys
import tomllib

import mujoco
import numpy as np
import onnx
import pytest

import fdual
from numpy_tasks import EXAMPLES
from playground import asset, scene
from toys import ON_ANY_CPU

DOG = EXAMPLES / "dog.xml"
NOMINAL = {
    **dict.fromkeys(["mass_range", "friction_range", "gain_range", "friction_loss_range", "armature_range"], (1, 1)),
    **dict.fromkeys(["payload_range", "action_delay_range", "push_speed_range"], (0, 0)),
    **dict.fromkeys(["centre_shift", "joint_offset", "noise_level"], 0),
}


def test_an_exported_policy_follows_commands_in_plain_mujoco():
    run = fdual.train("Joystick", steps="2M", device="cpu", config={"env.xml_file": DOG, "eval.times": 1} | ON_ANY_CPU)
    assert run.summary["eval_measures"]["velocity_error"] < 0.2
    assert fdual.evaluate(run, friction_range=(0.02, 0.02)).mean() < 0.8 * run.summary["eval_return"]
    fdual.load(run).export("policy.onnx")
    model = onnx.load("policy.onnx")
    onnx.checker.check_model(model)
    about = {entry.key: json.loads(entry.value) for entry in model.metadata_props}
    assert about["joint_names"][:3] == ["front_left_roll", "front_left_pitch", "front_left_knee"]
    assert about["default_pose"][:3] == [0, 0.8, -1.6] and about["control_period"] == pytest.approx(0.02)
    for command in ([0.7, 0, 0], [0, -0.3, 0.6]):
        example = [
            sys.executable,
            EXAMPLES / "joystick_in_mujoco.py",
            "policy.onnx",
            DOG,
            "--command",
            *map(str, command),
        ]
        said = subprocess.check_output(example, text=True)
        np.testing.assert_allclose(np.array(said.split()[-3:], float), command, atol=0.2)


def in_mujoco(model, state, actions, late_steps, gain=1.0):
    """The state after some actions under a PD controller, each of which is so many time steps late."""
    data = mujoco.MjData(model)
    data.qpos, data.qvel = state[: model.nq], state[model.nq :]
    pose = model.key("standing").qpos[7:]
    for earlier, action in zip([0 * actions[0], *actions[:-1]], actions, strict=True):
        for step in range(round(0.02 / model.opt.timestep)):
            target = pose + 0.5 * (earlier if step < late_steps else action)
            data.ctrl = gain * (50 * (target - data.qpos[7:]) - 0.7 * data.qvel[6:]) / 30
            mujoco.mj_step(model, data)
    return np.concatenate([data.qpos, data.qvel])


def scale(name, factor, part=slice(None)):
    def edit(model):
        getattr(model, name)[part] *= factor

    return edit


def load_trunk(model):
    factor = 1 + 2 / model.body_mass[1]
    model.body_mass[1] *= factor
    model.body_inertia[1] *= factor


CHANGES = {
    "nothing": ({}, None, {}),
    "delay": ({"action_delay_range": (0.008, 0.008)}, None, {"late_steps": 2}),
    "whole delay": ({"action_delay_range": (0.02, 0.02)}, None, {"late_steps": 5}),
    "gain": ({"gain_range": (0.7, 0.7)}, None, {"gain": 0.7}),
    "friction loss": ({"friction_loss_range": (9, 9)}, scale("dof_frictionloss", 9), {}),
    "armature": ({"armature_range": (3, 3)}, scale("dof_armature", 3), {}),
    "substeps": ({"substeps": 2}, lambda model: setattr(model.opt, "timestep", 0.01), {}),
    "payload": ({"payload_range": (2, 2)}, load_trunk, {}),
}


@pytest.mark.parametrize("change", CHANGES)
def test_the_controller_and_each_change_of_the_physics_are_mujocos(change):
    options, edit, drive = CHANGES[change]
    env = fdual.make("Joystick", xml_file=DOG, kp=50, kd=0.7, **NOMINAL | options)
    env.reset(seed=0)
    start = env.state_vector()
    actions = np.random.default_rng(0).uniform(-1, 1, (6, 12)).astype(np.float32)
    for action in actions:
        env.step(action)
    model = mujoco.MjModel.from_xml_path(str(DOG))
    # MuJoCo's shortcut for a simple body would keep the mass that it was compiled with.
    assert not model.body_simple[1]
    if edit:
        edit(model)
    np.testing.assert_allclose(
        env.state_vector(), in_mujoco(model, start, actions, **{"late_steps": 0} | drive), atol=2e-3
    )


def test_longer_time_steps_stay_stable_where_the_files_explicit_damping_would_not():
    actions = np.random.default_rng(0).uniform(-1, 1, (64, 29)).astype(np.float32)

    def worst_reward(substeps):
        envs = fdual.make_vec("G1JoystickFlatTerrain", 64, xml_file=scene("g1"), action_scale=2, substeps=substeps)
        envs.reset(seed=0)
        return min(envs.step(actions)[1].min() for _ in range(100))

    assert worst_reward(4) == pytest.approx(worst_reward(0), rel=0.5)


def test_a_task_that_is_already_recorded_takes_a_presets_settings_but_not_its_options():
    task = fdual.BuiltInTask("G1JoystickFlatTerrain", xml_file=scene("g1"), max_episode_steps=2)
    run = fdual.train(task, steps=1, device="cpu", config={"rollout.envs": 8, "rollout.steps": 2, "eval.episodes": 8})
    config = tomllib.loads((run.path / "config.toml").read_text())
    assert config["model"]["critic_hidden"] == [256, 128] and "substeps" not in config["env"]


@pytest.mark.parametrize(
    ("file", "feet"),
    [
        ("unitree_go1/scene.xml", ["FR_calf", "FL_calf", "RR_calf", "RL_calf"]),
        ("boston_dynamics_spot/scene.xml", ["fl_lleg", "fr_lleg", "hl_lleg", "hr_lleg"]),
        ("unitree_g1/scene_mjx.xml", ["left_ankle_roll_link", "right_ankle_roll_link"]),
    ],
)
def test_the_feet_of_public_robots_are_found(file, feet):
    brief = {
        "rollout.envs": 8,
        "rollout.steps": 2,
        "update.minibatches": 1,
        "eval.episodes": 8,
        "env.max_episode_steps": 5,
    }
    run = fdual.train(
        "Joystick", steps=1, device="cpu", config={"env.xml_file": asset(f"mujoco_menagerie/{file}"), **brief}
    )
    assert tomllib.loads((run.path / "config.toml").read_text())["env"]["feet"] == feet
    assert run.summary["eval_measures"]["falls"] == 0
