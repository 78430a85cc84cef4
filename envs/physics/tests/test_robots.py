"""Whole robots in play against a converged MuJoCo, in the float32 program that training runs."""

import mujoco
import numpy as np
import pytest
from coupled_robot import CoupledRobot
from engine import converge, errors, median_and_p99, mujoco_steps
from scenes import play, suite_models

REFUSED = ["dm_control/ball_in_cup", "dm_control/dog"]


def test_random_robots_with_every_feature_step_as_in_mujoco(engine, tmp_path):
    worst = {}
    for seed in range(40):
        path = tmp_path / f"{seed}.xml"
        path.write_text(CoupledRobot(seed).xml())
        model = converge(mujoco.MjModel.from_xml_path(str(path)))
        cases = play(model, 64)
        worst[seed] = errors(engine.ask(path, cases, compiled=True)["steps"], mujoco_steps(model, cases)).max(axis=1)
    print(np.quantile(list(worst.values()), [0.5, 0.9, 0.99]))
    assert {seed: np.median(own) for seed, own in worst.items() if np.median(own) > 1e-3} == {}
    assert np.median(list(worst.values())) <= 1e-4


@pytest.mark.parametrize("name", [name for name in suite_models() if name not in REFUSED])
def test_dm_controls_models_step_as_in_mujoco(engine, name):
    path = suite_models()[name]
    model = converge(mujoco.MjModel.from_xml_path(str(path)))
    cases = play(model, 256)
    median, p99 = median_and_p99(engine.ask(path, cases, compiled=True)["steps"], mujoco_steps(model, cases))
    assert median <= 1e-4 and p99 <= 1e-2
