"""`fdual-q` beside Stable-Baselines3's SAC, on Gymnasium's own environments. It needs `pip install .`.

    python benches/sac.py [--minutes 10] [--seed 1] [ENV ...]

Each side has its defaults and one environment's worth of Python. A time is from the start of training to the first
evaluation that reaches the target, with the evaluations included. SAC is stopped after so many minutes.
"""

import argparse
import math
import tempfile
import time
from dataclasses import dataclass
from typing import Any

import gymnasium

import fdual
from ours import row, table

TARGETS = {"Hopper-v5": 3000.0, "BipedalWalker-v3": 280.0}
EPISODES = 5
STEPS_BETWEEN_EVALUATIONS = 10_000
OUR_STEPS = 300_000


@dataclass
class Race:
    """How far one side has come."""

    target: float
    started: float
    seconds: float = 0.0
    steps: int = 0
    best_return: float = -math.inf

    def note(self, steps: int, evaluated: float) -> bool:
        """Returns whether the target is still ahead."""
        self.seconds = time.perf_counter() - self.started
        self.steps = steps
        self.best_return = max(self.best_return, evaluated)
        return self.best_return < self.target

    def cells(self) -> list[str]:
        reached = "yes" if self.best_return >= self.target else "no"
        rate = self.steps / self.seconds
        return [reached, f"{self.seconds:.0f}", f"{self.steps:,}", f"{rate:,.0f}", f"{self.best_return:,.0f}"]


def ours(env: str, seed: int) -> Race:
    race = Race(TARGETS[env], time.perf_counter())

    def observe(latest: Any) -> bool:
        return race.note(int(latest["steps"]), latest.get("eval/mean_reward", -math.inf))

    config = {"eval.episodes": EPISODES, "eval.times": OUR_STEPS // STEPS_BETWEEN_EVALUATIONS}
    with tempfile.TemporaryDirectory() as out:
        fdual.train(f"gymnasium:{env}", "fdual-q", OUR_STEPS, seed, "cpu", out, config, observe)
    return race


def sac(env: str, seed: int, minutes: float) -> Race:
    from stable_baselines3 import SAC
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.monitor import Monitor

    race = Race(TARGETS[env], time.perf_counter())
    model = SAC("MlpPolicy", env, device="cpu", seed=seed)
    evaluation_env = Monitor(gymnasium.make(env))

    def has_time(*_: Any) -> bool:
        return time.perf_counter() - race.started < 60 * minutes

    while has_time():
        model.learn(STEPS_BETWEEN_EVALUATIONS, callback=has_time, reset_num_timesteps=False)
        mean_return: Any = evaluate_policy(model, evaluation_env, EPISODES)[0]
        if not race.note(model.num_timesteps, float(mean_return)):
            break
    return race


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("envs", nargs="*", default=list(TARGETS), metavar="ENV", help=" or ".join(TARGETS))
    parser.add_argument("--minutes", type=float, default=10.0)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    table("Target | Algorithm | Reached | Seconds | Steps | Steps/s | Best return")
    for env in arguments.envs:
        row(f"{env} {TARGETS[env]:,.0f}", "fdual-q", *ours(env, arguments.seed).cells())
        row("", "SAC", *sac(env, arguments.seed, arguments.minutes).cells())


if __name__ == "__main__":
    main()
