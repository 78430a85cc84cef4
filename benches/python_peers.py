"""The Python package beside the binary, EnvPool and Stable-Baselines3. It needs `pip install .`.

python benches/python_peers.py
"""

import subprocess
import tempfile
import time
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from ours import program, row, table

REPEATS = 5


def stepping_seconds(make: Callable[[], Any], envs: int, seconds: float = 1.5) -> tuple[float, float]:
    """For one step of one environment under random actions, and to make them all."""
    start = time.perf_counter()
    vector = make()
    vector.reset()
    start_up, space = time.perf_counter() - start, getattr(vector, "single_action_space", vector.action_space)
    actions = np.random.default_rng(0).uniform(space.low, space.high, (32, envs, *space.shape)).astype(space.dtype)
    for action in actions:
        vector.step(action)
    start, steps = time.perf_counter(), 0
    while time.perf_counter() - start < seconds:
        vector.step(actions[steps % len(actions)])
        steps += 1
    return (time.perf_counter() - start) / (steps * envs), start_up


def envpool_seconds(task: str, envs: int) -> tuple[float, float]:
    import envpool

    return stepping_seconds(lambda: envpool.make_gymnasium(task, num_envs=envs), envs)


def stable_baselines_seconds(task: str | Callable[[], Any], envs: int, steps: int) -> tuple[float, float]:
    """For one step of PPO's whole loop, with our default networks, epochs and minibatches."""
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    # More threads only slow such small products.
    torch.set_num_threads(1)
    start, batch = time.perf_counter(), envs * steps
    vector = VecNormalize(make_vec_env(task, envs, seed=1))
    model = PPO("MlpPolicy", vector, n_steps=steps, batch_size=batch // 16, n_epochs=5, device="cpu", seed=1).learn(
        batch
    )
    start_up, start = time.perf_counter() - start, time.perf_counter()
    model.learn(10 * batch, reset_num_timesteps=False)
    return (time.perf_counter() - start) / (10 * batch), start_up


def seconds_in_new_folder(work: Callable[[str], object]) -> float:
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        work(out)
        return time.perf_counter() - start


def main() -> None:
    import fdual

    table("Native training, the fastest of 5 | `train` | `fdual.train` | With a callback")
    for task in ("Pendulum-v1", "Hopper-v5"):
        command = [program("train"), task, "--device", "cpu", "--out"]
        ways: list[Callable[[str], object]] = [
            lambda out: subprocess.run([*command, out], check=True, capture_output=True),  # noqa: B023
            lambda out: fdual.train(task, device="cpu", out=out),  # noqa: B023
            lambda out: fdual.train(task, device="cpu", out=out, callback=lambda _: None),  # noqa: B023
        ]
        rounds = [[seconds_in_new_folder(way) for way in ways] for _ in range(REPEATS)]
        row(task, *(f"{seconds:.3f} s" for seconds in np.min(rounds, axis=0)))

    table("Stepping, steps/s | `fdual.make_vec` | EnvPool | Ratio")
    for task, envs in (("Hopper-v5", 16), ("Hopper-v5", 256), ("Ant-v5", 256), ("Humanoid-v5", 256)):
        ours = stepping_seconds(lambda: fdual.make_vec(task, envs), envs)[0]  # noqa: B023
        theirs = envpool_seconds(task, envs)[0]
        row(f"{task}, {envs} envs", f"{1 / ours:,.0f}", f"{1 / theirs:,.0f}", f"{theirs / ours:.0f}")

    table("Training on Gymnasium's, steps/s | fdual | Stable-Baselines3 | Ratio | Environments alone | Of their speed")
    config = {"preset": "none", "eval.times": 1, "eval.episodes": 1}
    for task in ("Pendulum-v1", "LunarLanderContinuous-v3", "Hopper-v5"):
        with tempfile.TemporaryDirectory() as out:
            speed = fdual.train(f"gymnasium:{task}", steps=12 * 4096, config=config, out=out).summary
        ours, theirs = speed["steps_per_second"], 1 / stable_baselines_seconds(task, 64, 64)[0]
        limit = 1 / stepping_seconds(lambda: gymnasium.make_vec(task, 64, "sync"), 64)[0]  # noqa: B023
        row(task, f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.1f}", f"{limit:,.0f}", f"{ours / limit:.0%}")


if __name__ == "__main__":
    main()
