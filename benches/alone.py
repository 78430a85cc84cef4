"""fdual's figures that have no peer. They need only Python's standard library.

python benches/alone.py cpu
python benches/alone.py gpu [throughput] [seeds] [launch] [scaling] [crowding]
"""

import math
import os
import statistics
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ours import measure, program, row, run_parts, seconds_to_return, shape, table

TARGETS = {
    "cpu": {"Pendulum-v1": -200, "Hopper-v5": 3000, "HalfCheetah-v5": 6000},
    "gpu": {"Hopper-v5": 3000, "HalfCheetah-v5": 6000, "Ant-v5": 5000, "Humanoid-v5": 6000},
}
# An evaluation takes as long on a GPU as 1,000 steps of a rollout do, so a run there has fewer.
EVALUATIONS = {"cpu": 10, "gpu": 4}
SEEDS = {"cpu": 5, "gpu": 3}
CROWDED_RUNS = ["Hopper-v5", "Hopper-v5 --preset gpu --steps 1M", "Hopper-v5 --algo fdual-q --steps 20k"]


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


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def scaling(_: str) -> None:
    """The CPU's speed over its cores, whichever device is named."""
    cores = core_count()
    table("Threads | Hopper's `cpu` preset, steps/s | Over one thread | Its `gpu` preset, steps/s | Over one thread")
    alone: dict[str, float] = {}
    for threads in sorted({cores, *(2**power for power in range(cores.bit_length()))}):
        cells = []
        for preset in ("cpu", "gpu"):
            seconds = measure(f"loop Hopper-v5 device=cpu preset={preset}", RAYON_NUM_THREADS=str(threads))["seconds"]
            cells += [f"{1 / seconds:,.0f}", f"{alone.setdefault(preset, seconds) / seconds:.1f}"]
        row(threads, *cells)


def crowding(_: str) -> None:
    """The CPU time of a run that has the machine to itself, and of each among twice as many runs as there are cores."""
    crowd = 2 * core_count()

    def cpu_seconds(runs: int, arguments: list[str]) -> float:
        before = os.times()
        with ThreadPoolExecutor(runs) as pool:
            list(pool.map(lambda _: seconds_to_return([*arguments, "--device", "cpu"], math.inf), range(runs)))
        after = os.times()
        return (after.children_user + after.children_system - before.children_user - before.children_system) / runs

    program("train")
    table(f"Run | CPU seconds alone | As one of {crowd} | Ratio")
    for run in CROWDED_RUNS:
        alone, crowded = (cpu_seconds(runs, run.split()) for runs in (1, crowd))
        row(f"`{run}`", f"{alone:.2f}", f"{crowded:.2f}", f"{crowded / alone:.2f}")


if __name__ == "__main__":
    run_parts(__doc__, throughput, seeds, warm_up, launch, scaling, crowding)
