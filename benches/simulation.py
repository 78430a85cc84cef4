"""Our simulator beside MuJoCo's `mj_step`, each on one CPU core under random actions.

python benches/simulation.py
"""

import os
import statistics
import time
from typing import Any

import gymnasium
import mujoco

from ours import ROBOTS, measure, row, table

WARM_UP_STEPS = 128
TIMED_SECONDS = 1.0


def mujoco_speed(task: str) -> float:
    """Only the time inside `mj_step` counts, though our figure also has observations, rewards and resets."""
    env: Any = gymnasium.make(task)
    inner, durations = env.unwrapped, []

    def timed_step(controls: Any, frames: int) -> None:
        inner.data.ctrl[:] = controls
        start = time.perf_counter()
        mujoco.mj_step(inner.model, inner.data, nstep=frames)
        durations.append(time.perf_counter() - start)

    inner._step_mujoco_simulation = timed_step
    env.reset(seed=0)
    env.action_space.seed(0)
    deadline = time.perf_counter() + TIMED_SECONDS
    while time.perf_counter() < deadline or len(durations) < 1000:
        if any(env.step(env.action_space.sample())[2:4]):
            env.reset()
    return 1 / statistics.fmean(durations[WARM_UP_STEPS:])


def main() -> None:
    os.environ["RAYON_NUM_THREADS"] = "1"
    table("Task | `mj_step` | fdual | Ratio")
    ratios = []
    for task in (f"{name}-v5" for name in ROBOTS):
        ours, theirs = 1 / measure(f"simulate {task} device=cpu rollout.envs=64")["seconds"], mujoco_speed(task)
        ratios.append(ours / theirs)
        row(task, f"{theirs:,.0f}", f"{ours:,.0f}", f"{ratios[-1]:.0f}")
    print(f"\nGeometric mean of the ratios: {statistics.geometric_mean(ratios):.0f}")


if __name__ == "__main__":
    main()
