"""Each feature through the command line, Rust and Python, at a small and a large size.

    python benches/interfaces.py

It needs `pip install .`. A cell has the seconds to train, and in brackets those to evaluate the stored run. The
command's include the start of its process. The last column is the slowest interface's total over the fastest one's.
"""

import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import fdual
from ours import measure, program, row, table

Keys = dict[str, Any]

REPEATS = 2
COMMON: Keys = {"device": "cpu", "eval.times": 1, "eval.episodes": 20}
NORMALISED: Keys = {"preset": "none", "model.activation": "silu", "model.normalise": True}
DOG: Keys = {"env.xml_file": "python/examples/dog.xml"}


class Case(NamedTuple):
    name: str
    task: str
    keys: Keys


class Seconds(NamedTuple):
    training: float
    evaluation: float


CASES = [
    Case("Kept batches, 3 on Reacher", "Reacher-v5", {"steps": "30k", "rollout.keep": 3}),
    Case("Kept batches, 12 on Humanoid", "Humanoid-v5", {"steps": "20k", "rollout.keep": 12}),
    Case("Action values on Pendulum", "Pendulum-v1", {"steps": "3k", "algo": "fdual-q"}),
    Case("Action values on Humanoid", "Humanoid-v5", {"steps": "6k", "algo": "fdual-q"}),
    Case("Normalised SiLU, 24 wide", "Swimmer-v5", {"steps": "50k", "model.hidden": [24], **NORMALISED}),
    Case("Normalised SiLU, 300-200-100", "Ant-v5", {"steps": "30k", "model.hidden": [300, 200, 100], **NORMALISED}),
    Case("Adaptive rate, 5 envs", "Pusher-v5", {"steps": "20k", "update.schedule": "adaptive", "rollout.envs": 5}),
    Case(
        "Adaptive rate, 3,000 envs", "Pusher-v5", {"steps": "300k", "update.schedule": "adaptive", "rollout.envs": 3000}
    ),
    Case("Joystick from a file, 10 envs", "Joystick", {"steps": "5k", "rollout.envs": 10, **DOG}),
    Case("Joystick from a file, 1,500 envs", "Joystick", {"steps": "100k", "rollout.envs": 1500, **DOG}),
    Case("Go1 on a floor, 10 envs", "Go1JoystickFlatTerrain", {"steps": "5k", "rollout.envs": 10}),
    Case("Go1 on rough ground", "Go1JoystickRoughTerrain", {"steps": "50k"}),
]


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def assignments(case: Case) -> list[str]:
    return [f"{key}={json.dumps(value, separators=(',', ':'))}" for key, value in (COMMON | case.keys).items()]


def by_command(case: Case, out: str) -> Seconds:
    def command(*arguments: str) -> float:
        return seconds_of(lambda: subprocess.run([program("train"), *arguments], check=True, capture_output=True))

    changes = [f"--set={assignment}" for assignment in assignments(case)]
    return Seconds(command(case.task, "--out", out, *changes), command("eval", out, "--device", "cpu"))


def by_rust(case: Case, _: str) -> Seconds:
    return Seconds(**measure(f"run {case.task} {' '.join(assignments(case))}"))


def by_python(case: Case, out: str) -> Seconds:
    training = seconds_of(lambda: fdual.train(case.task, out=out, config=COMMON | case.keys, progress=False))
    return Seconds(training, seconds_of(lambda: fdual.evaluate(out)))


def in_new_folder(interface: Callable[[Case, str], Seconds], case: Case) -> Seconds:
    with tempfile.TemporaryDirectory() as out:
        return interface(case, out)


def main() -> None:
    program("train")
    table(f"Feature, the fastest of {REPEATS} | `train` | Rust | Python | Gap")
    for case in CASES:
        rounds = [[in_new_folder(way, case) for way in (by_command, by_rust, by_python)] for _ in range(REPEATS)]
        fastest = [min(repeats, key=sum) for repeats in zip(*rounds, strict=True)]
        totals = [sum(seconds) for seconds in fastest]
        cells = (f"{seconds.training:.2f} ({seconds.evaluation:.2f})" for seconds in fastest)
        row(case.name, *cells, f"{max(totals) / min(totals):.2f}")


if __name__ == "__main__":
    main()
