"""Whether f-dual needs a trust region: both algorithms over a 30-fold range of learning rates and 1 to 30 epochs.

    python benches/robustness.py HalfCheetah-v5 --seeds 3

All else is the defaults for an unknown task. A run that blows up counts as a return of 0.
"""

import argparse
import statistics

from ours import measure_all, row, table

RATES = (3e-4, 1e-3, 3e-3, 1e-2)
EPOCHS = (1, 3, 10, 30)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tasks", nargs="+")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    for task in arguments.tasks:
        table(f"{task}, f-dual / PPO | " + " | ".join(f"Rate {rate:g}" for rate in RATES))
        for epochs in EPOCHS:
            keys = f"return {task} preset=none device={arguments.device} update.epochs={epochs}"
            cells = [f"{keys} update.learning_rate={rate} algo={algo}" for rate in RATES for algo in ("fdual", "ppo")]
            results = iter(measure_all(f"{cell} seed={seed + 1}" for cell in cells for seed in range(arguments.seeds)))
            means = [statistics.fmean(next(results)["return"] or 0 for _ in range(arguments.seeds)) for _ in cells]
            row(f"{epochs} epochs", *(f"{a:,.0f} / {b:,.0f}" for a, b in zip(means[::2], means[1::2], strict=True)))


if __name__ == "__main__":
    main()
