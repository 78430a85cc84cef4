"""fdual's figures that have no peer. They need only Python's standard library.

python benches/alone.py cpu
python benches/alone.py gpu [throughput] [seeds] [launch] [scaling]
"""

import math
import os
import statistics
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ours import measure, row, run_parts, seconds_to_return, shape, table

TARGETS = {
    "cpu": {"Pendulum-v1": -200, "Hopper-v5": 3000, "HalfCheetah-v5": 6000},
    "gpu": {"Hopper-v5": 3000, "HalfCheetah-v5": 6000, "Ant-v5": 5000, "Humanoid-v5": 6000},
}
# An evaluation takes as long on a GPU as 1,000 steps of a rollout do, so a run there has fewer.
EVALUATIONS = {"cpu": 10, "gpu": 4}
SEEDS = {"cpu": 5, "gpu": 3}


def throughput(device: str) -> None:
    envs, steps = (8192, 32) if device == "gpu" else (64, 64)
    table(f"Hopper, {envs:,} envs by {steps} steps, 5 epochs | Steps/s")
    for precision in ("mixed", "float32") if device == "gpu" else ("float32",):
        result = measure(f"loop Hopper-v5 device={device} {shape(envs, steps)} model.precision={precision}")
        row(precision, f"{1 / result['seconds']:,.0f}")


def seeds(device: str) -> None:
    table("Hopper seeds at once | Steps/s of all | Time over that of one")
    envs, count = (512, 32) if device == "gpu" else (64, 8)
    job = f"loop Hopper-v5 device={device} {shape(envs, 32, minibatches=8)} timed=2"
    seconds = {agents: measure(f"{job} agents={agents}")["seconds"] for agents in (1, count)}
    for agents, own in seconds.items():
        row(f"{agents} of {envs} envs", f"{1 / own:,.0f}", f"{agents * own / seconds[1]:.1f}")


def launch_seconds(device: str, task: str, seed: int, target: float) -> float:
    """Each task has a cache of kernels to itself, so that all can be filled at the same time."""
    arguments = f"{task} --device {device} --preset {device} --seed {seed} --set eval.times={EVALUATIONS[device]}"
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "fdual", "benches", task)
    return seconds_to_return(arguments.split(), target, XDG_CACHE_HOME=str(cache))


def warm_up(device: str) -> None:
    """Compiles the kernels that `launch` needs, for all tasks side by side."""
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda task: launch_seconds(device, task, 1, -math.inf), TARGETS[device]))


def launch(device: str) -> None:
    table(f"Launch to a return, with warm caches | Median of seeds 1 to {SEEDS[device]} | Each seed")
    for task, target in TARGETS[device].items():
        launch_seconds(device, task, 1, -math.inf)
        seconds = [launch_seconds(device, task, seed, target) for seed in range(1, SEEDS[device] + 1)]
        each = ", ".join(f"{own:.2f}".replace("inf", "never") for own in seconds)
        row(f"{task} {target:,}", f"{statistics.median(seconds):.2f} s", each)


def scaling(_: str) -> None:
    """The CPU's speed over its cores, whichever device is named."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    table("Threads | Hopper's `cpu` preset, steps/s | Over one thread | Its `gpu` preset, steps/s | Over one thread")
    alone: dict[str, float] = {}
    for threads in sorted({cores, *(2**power for power in range(cores.bit_length()))}):
        cells = []
        for preset in ("cpu", "gpu"):
            seconds = measure(f"loop Hopper-v5 device=cpu preset={preset}", RAYON_NUM_THREADS=str(threads))["seconds"]
            cells += [f"{1 / seconds:,.0f}", f"{alone.setdefault(preset, seconds) / seconds:.1f}"]
        row(threads, *cells)


if __name__ == "__main__":
    run_parts(__doc__, throughput, seeds, warm_up, launch, scaling)
