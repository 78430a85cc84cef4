"""The joystick tasks against EnvPool's port of MuJoCo Playground, which runs on MuJoCo itself."""

import re
import shutil

import envpool
import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import fdual
from playground import LOCOMOTION, asset, scene

STEP_SECONDS = 0.02
OUR_NAMES = {
    "go1": {},
    "g1": {"orientation": "torso_orientation", "pose": "pose_error", "feet_slip": "stance_speed"},
}
TASKS = {"go1": "Go1JoystickFlatTerrain", "g1": "G1JoystickFlatTerrain"}
KEYFRAMES = {"go1": "home", "g1": "knees_bent"}
IMUS = {"go1": "imu", "g1": "imu_in_pelvis"}


def edited_assets(robot, iterations, folder):
    """A copy of Playground's files whose solver takes so many iterations, each with an exact line search."""
    assets = folder / "mujoco/playground/assets"
    xmls = shutil.copytree(scene(robot).parent, assets / LOCOMOTION / robot / "xmls")
    (assets / "mujoco_menagerie").symlink_to(asset(f"mujoco_menagerie/unitree_{robot}").parent)
    for file in xmls.glob("*.xml"):
        solver = f'iterations="{iterations or 100}" ls_iterations="100"'
        file.write_text(re.sub(r'iterations="\d+" ls_iterations="\d+"', solver, file.read_text()))
    return str(folder)


def first_state(robot, policy_size, privileged):
    """The `qpos` and `qvel` behind the first observation of an episode. Only its x and y are lost."""
    model = mujoco.MjModel.from_xml_path(str(scene(robot)))
    spin, _, _, velocity, world_spin = privileged[policy_size:][:15].reshape(5, 3)
    yaw = np.arctan2(*world_spin[1::-1]) - np.arctan2(*spin[1::-1])
    turn = Rotation.from_euler("z", yaw)
    qpos, qvel = model.key(KEYFRAMES[robot]).qpos.copy(), np.zeros(model.nv)
    qpos[3:7] = turn.as_quat(scalar_first=True)
    qpos[7:] += privileged[policy_size + 15 :][: model.nu]
    qvel[:6] = [*turn.apply(velocity - np.cross(spin, model.site(IMUS[robot]).pos)), *spin]
    return qpos, qvel


class CriticsView(fdual.BuiltInTask):
    def observe(self, state):
        return super().observe(state)["critic"]


def follow(robot, iterations, assets, seed, standing, steps):
    """Yields EnvPool's observation and `info`, and then ours, for each step of the same actions from the same start."""
    options = {"noise_level": 0.0, "base_path": assets}
    if standing:
        options |= {f"command_a{axis}": 0.0 for axis in range(3)}
    theirs = envpool.make_gymnasium(f"{TASKS[robot]}-v1", num_envs=1, seed=seed, **options)
    start, info = theirs.reset()
    command = info["command"][0]
    size = theirs.action_space.shape[0]
    actions = np.random.default_rng(seed).uniform(-0.4, 0.4, (steps, 1, size))
    played = [theirs.step(action) for action in actions]

    fixed = dict(
        zip(["forward_range", "sideways_range", "turning_range"], np.repeat(command[:, None], 2, 1), strict=True)
    )
    if robot == "g1":
        cosine, _, sine, _ = played[1][0]["state"][0, -4:]
        frequency = np.arctan2(sine, cosine) / (2 * np.pi * STEP_SECONDS)
        fixed |= {"xml_file": scene(robot), "gait_frequency_range": [frequency] * 2}
    ours = fdual.make(
        CriticsView(TASKS[robot], noise_level=0, command_changes="never", solver_iterations=iterations, **fixed)
    )
    ours.set_state(*first_state(robot, start["state"].shape[1], start["privileged_state"][0]))
    for action, (observation, reward, terminated, _, info) in zip(actions, played, strict=True):
        if terminated[0] or (info["command"][0] != command).any():
            return
        own_observation, own_reward, _, _, own_info = ours.step(action[0].astype(np.float32))
        terms = {name: value[0] * STEP_SECONDS for name, value in info.items() if name.startswith("reward_")}
        yield (
            observation["privileged_state"][0],
            terms | {"reward": reward[0]},
            own_observation,
            own_info | {"reward": own_reward},
        )


@pytest.mark.parametrize(("robot", "iterations"), [("go1", 0), ("go1", 1), ("g1", 0), ("g1", 3)])
def test_observations_and_each_reward_term_are_envpools(robot, iterations, tmp_path):
    assets = edited_assets(robot, iterations, tmp_path)
    observation_errors, term_errors, seen = [], {}, set()
    for seed in range(3):
        standing = robot == "go1" and seed == 0
        for observation, terms, own_observation, own_terms in follow(
            robot, iterations, assets, seed, standing, steps=25
        ):
            observation_errors.append(np.abs(own_observation - observation) / (1 + np.abs(observation)))
            for name, value in terms.items():
                short = name.removeprefix("reward_")
                own = own_terms.get(name.replace(short, OUR_NAMES[robot].get(short, short)), 0)
                term_errors.setdefault(short, []).append(abs(own - value) / (abs(value) + 1e-4))
                seen |= {short} if value else set()
    assert len(observation_errors) >= 50 and len(seen) >= 12
    assert np.max(observation_errors) < 2e-3
    assert {name for name, errors in term_errors.items() if max(errors) > 2e-3} == set()
