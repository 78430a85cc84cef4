"""Looks for cliffs: the cost of an operation over widths, depths, batches, divergences and tasks.

    python benches/shapes.py cpu

The last column is a row's cost over the lower of its neighbours' costs.
"""

import sys
from itertools import pairwise

from ours import ROBOTS, Result, measure, row, shape, table

TIMED = "timed=0.3"
WIDTHS = (32, 48, 64, 100, 128, 200, 256, 300, 400, 512)
DIVERGENCES = ("pearson", "kl", "hellinger", "reverse-kl", "neyman", "total-variation", "1.5")


def series(title: str, costs: dict[str, float]) -> None:
    table(f"{title} | Cost | Over its neighbours'")
    values = list(costs.values())
    for index, (name, cost) in enumerate(costs.items()):
        row(name, f"{cost:.4g}", f"{cost / min(values[max(index - 1, 0) : index + 2]):.2f}")


def main() -> None:
    device = sys.argv[1]
    envs, steps = (64, 64) if device == "cpu" else (8192, 32)

    def update(hidden: tuple[int, ...]) -> float:
        result = measure(f"update Hopper-v5 device={device} {shape(envs, steps, 1, hidden=hidden)} {TIMED}")
        inputs, outputs = result["sizes"]
        weights = sum(a * b for last in (outputs, 1) for a, b in pairwise([inputs, *hidden, last]))
        return float(result["seconds"] * 1e12 / (weights * envs * steps / 16))

    def loop(task: str, keys: str) -> Result:
        return measure(f"loop {task} device={device} {keys} {TIMED}")

    series("Two layers of width, ps for each weight and sample", {str(width): update((width,) * 2) for width in WIDTHS})
    series(
        "Layers of 128, ps for each weight and sample", {str(depth): update((128,) * depth) for depth in range(1, 5)}
    )

    # The minibatch stays as it is, so that only the number of environments changes.
    costs, minibatch = {}, envs * steps // 16
    for count in (1, 2, 4, 8, 16, 17, 33, 64, 100, 256, 1000, 4096, 16_384, 65_536, 262_144):
        length = max(4, min(envs * steps // count, 4096))
        result = loop("Hopper-v5", shape(count, length, minibatches=max(1, count * length // minibatch)))
        costs[f"{count:,} by {length}"] = result["seconds"] * 1e9
    series("Hopper's envs and steps, ns a step", costs)

    keys = {name: f"objective.divergence={name}" for name in DIVERGENCES} | {"ppo": "algo=ppo"}
    usual = shape(envs, steps)
    series(
        "Hopper, ns a step", {name: loop("Hopper-v5", f"{usual} {key}")["seconds"] * 1e9 for name, key in keys.items()}
    )

    table("Hopper's batch | ns a step | Peak host memory, MB")
    for count in (envs, 10 * envs, 100 * envs)[: 3 if device == "cpu" else 2]:
        result = loop("Hopper-v5", shape(count, steps))
        row(f"{count:,} by {steps}", f"{result['seconds'] * 1e9:.4g}", result["peak_megabytes"])

    table("Task | Training, steps/s | Start-up, s")
    own_robot = "Hopper-v5 env.xml_file=envs/physics/tests/fixtures/random0.xml"
    for task in ("Pendulum-v1", "MountainCarContinuous-v0", *(f"{name}-v5" for name in ROBOTS), own_robot):
        result = loop(task, usual)
        row(task, f"{1 / result['seconds']:,.0f}", f"{result['start_up']:.2f}")


if __name__ == "__main__":
    main()
