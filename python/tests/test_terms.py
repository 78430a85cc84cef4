"""Reward terms in `info`, and the curves that an environment's `info` gives."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from gymnasium.wrappers.vector import DictInfoToList

import fdual
from toys import DEVICES, SMALL

ROBOTS = [name.removeprefix("fdual/") for name in gymnasium.registry if name.startswith("fdual/") and "-v5" in name]


@pytest.mark.parametrize("task", ROBOTS)
def test_each_task_gives_all_of_gymnasiums_reward_terms(task):
    ours, theirs = fdual.make(task), gymnasium.make(task).unwrapped
    theirs.reset(seed=1)
    theirs.action_space.seed(1)
    for _ in range(3):
        action = theirs.action_space.sample()
        theirs.set_state(theirs.data.qpos.copy(), theirs.data.qvel.copy())
        ours.set_state(theirs.data.qpos, theirs.data.qvel)
        (*_, found), (*_, expected) = ours.step(action), theirs.step(action)
        terms = {name for name in expected if name.startswith("reward_") or name.endswith("_penalty")}
        assert terms <= found.keys()
        assert found == pytest.approx({name: expected[name] for name in found}, rel=1e-3, abs=1e-3)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_a_vector_environments_terms_add_up_to_its_rewards(device, mode):
    envs = DictInfoToList(fdual.make_vec("Hopper-v5", 5, device, autoreset_mode=mode, max_episode_steps=3))
    envs.reset(seed=0)
    for step in range(5):
        _, rewards, _, truncated, infos = envs.step(np.full((5, 3), 0.3, np.float32))
        for reward, ended, info in zip(rewards, truncated, infos, strict=True):
            if mode == AutoresetMode.NEXT_STEP and step == 3:
                assert info == {}
                continue
            if mode == AutoresetMode.SAME_STEP and ended:
                assert "reward_ctrl" not in info
                info = info["final_info"]
            assert info["reward_forward"] + info["reward_ctrl"] + info["reward_survive"] == pytest.approx(reward)


class Talkative(gymnasium.Env):
    """Lasts four steps. It succeeds for good in the third, if its number is odd."""

    observation_space = action_space = spaces.Box(-1, 1, (1,), np.float32)

    def __init__(self, number):
        self.number = number

    def reset(self, *, seed=None, options=None):
        self.count = 0
        return np.zeros(1, np.float32), {"reward_step": 100.0, "only_at_reset": 1.0}

    def step(self, action):
        self.count += 1
        info = {
            "reward_step": 0.5,
            "is_success": np.bool_(self.count > 2 and self.number % 2),
            "inner": {"count": np.array([self.count])},
            "text": "hello",
            "vector": np.zeros(3),
            **({"late": np.int32(7)} if self.count == 4 else {}),
        }
        return np.zeros(1, np.float32), 0.5, False, self.count == 4, info


def last_curves(env, config=SMALL):
    seen = {}
    fdual.train(env, steps=256, config=config, callback=seen.update)
    return {tag: value for tag, value in seen.items() if tag.startswith(("reward/", "metrics/", "rollout/success"))}


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("kind", [SyncVectorEnv, AsyncVectorEnv])
def test_numbers_in_info_become_curves(kind, mode):
    envs = kind([lambda number=number: Talkative(number) for number in (1, 2, 3, 5)], autoreset_mode=mode)
    curves = last_curves(envs)
    envs.close()
    assert curves == {
        "reward/reward_step": 2,
        "rollout/success_rate": 0.75,
        "metrics/inner/count": 10,
        "metrics/late": 7,
    }


def test_a_whole_number_in_one_environment_does_not_round_anothers_fraction():
    class Cost(Talkative):
        def step(self, action):
            return *super().step(action)[:4], {"cost": self.number}

    costs = iter([0, 0.5, 0.5, 0.5] * 2)
    assert last_curves(lambda: Cost(next(costs))) == {"metrics/cost": 1.5}


def test_a_native_task_and_gymnasiums_own_have_the_same_curves_of_terms():
    config = {**SMALL, "env.max_episode_steps": 5}
    native, theirs = last_curves("Hopper-v5", config), last_curves("gymnasium:Hopper-v5", config)
    assert native.keys() <= theirs.keys()
    assert native["reward/reward_survive"] == theirs["reward/reward_survive"] == 5
