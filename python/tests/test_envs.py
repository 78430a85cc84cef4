import warnings
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers.vector import RecordEpisodeStatistics

import fdual
from toys import DEVICES

TASKS = [name.removeprefix("fdual/") for name in gymnasium.registry if name.startswith("fdual/") and "-v" in name]


@pytest.mark.parametrize("task", TASKS)
def test_every_task_passes_gymnasiums_checker_and_has_its_spaces(task):
    env, theirs = fdual.make(task, render_mode="rgb_array"), gymnasium.make(task)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*(infinity|normalized).*")
        check_env(env)
    assert (env.action_space, env.observation_space.shape) == (theirs.action_space, theirs.observation_space.shape)
    assert env.spec.max_episode_steps == theirs.spec.max_episode_steps
    assert env.render().std() > 10


def test_a_step_from_a_set_state_is_gymnasiums_with_its_arguments_and_model_file():
    options = {
        "xml_file": Path(gymnasium.__file__).parent / "envs/mujoco/assets/hopper.xml",
        "ctrl_cost_weight": 0.5,
        "healthy_z_range": (0.5, float("inf")),
    }
    ours = fdual.make("Hopper-v5", **options)
    theirs = gymnasium.make("Hopper-v5", **{**options, "xml_file": str(options["xml_file"])}).unwrapped
    theirs.reset(seed=1)
    theirs.action_space.seed(1)
    for _ in range(20):
        action = theirs.action_space.sample()
        ours.set_state(theirs.data.qpos, theirs.data.qvel)
        (*found, _), (*expected, _) = ours.step(action), theirs.step(action)
        np.testing.assert_allclose(np.hstack(found), np.hstack(expected), atol=1e-3)


@pytest.mark.parametrize("make", [fdual.make, lambda task, **options: gymnasium.make(f"fdual/{task}", **options)])
def test_the_time_limit_can_be_raised(make):
    env = make("Pendulum-v1", max_episode_steps=250)
    env.reset(seed=0)
    assert [env.step(np.zeros(1, np.float32))[3] for _ in range(250)] == [False] * 249 + [True]


@pytest.mark.parametrize("device", DEVICES)
def test_both_autoreset_modes_give_the_same_episodes(device):
    late, prompt = (
        fdual.make_vec("Pendulum-v1", 37, device, autoreset_mode=mode, max_episode_steps=3)
        for mode in (AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP)
    )
    late, actions = RecordEpisodeStatistics(late), np.ones((37, 1), np.float32)
    np.testing.assert_array_equal(late.reset(seed=4)[0], prompt.reset(seed=4)[0])
    total = 0
    for _ in range(3):
        (final, _, _, truncated, statistics), (first, rewards, _, _, infos) = late.step(actions), prompt.step(actions)
        total += rewards
    assert truncated.all()
    np.testing.assert_array_equal(np.stack(infos["final_obs"]), final)
    np.testing.assert_allclose(statistics["episode"]["r"], total, rtol=1e-5)
    observations, *rest, _ = late.step(actions)
    np.testing.assert_allclose(observations, first, atol=1e-6)
    assert not np.any(rest)


def test_gymnasium_makes_the_native_vector_environment():
    envs = gymnasium.make_vec("fdual/Ant-v5", 3)
    assert isinstance(envs, fdual.NativeVectorEnv)
    assert envs.observation_space.contains(envs.reset(seed=0)[0])


def test_misuse_names_its_cause():
    with pytest.raises(ValueError, match="nearest is `ctrl_cost_weight`"):
        fdual.make("Hopper-v5", ctrl_cost=1)
    with pytest.raises(ValueError, match="num_envs"):
        fdual.make_vec("Hopper-v5", 0)
    with pytest.raises(gymnasium.error.ResetNeeded):
        fdual.make("Hopper-v5").step(np.zeros(3))
    envs = fdual.make_vec("Hopper-v5", 2)
    envs.reset()
    with pytest.raises(ValueError, match=r"shape \(2, 3\)"):
        envs.step(np.zeros((3, 2)))


def test_the_state_and_the_picture_after_the_last_step_are_those_of_that_step():
    ended, longer = (fdual.make("Hopper-v5", render_mode="rgb_array", max_episode_steps=limit) for limit in (9, 99))
    for env in (ended, longer):
        env.reset(seed=1)
        for _ in range(9):
            env.step(np.ones(3, np.float32))
    np.testing.assert_equal([ended.state_vector(), ended.render()], [longer.state_vector(), longer.render()])
