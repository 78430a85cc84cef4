"""Searches Hopper's settings with Optuna, on this machine or on the Ray cluster that RAY_ADDRESS names.

    python python/examples/sweep.py

A cluster of several machines needs a `storage_path` that all can reach. Add `"gpu": 1` to a trial's resources to
train on GPUs, and `"seed": tune.grid_search([...])` with no search algorithm to run seeds.
"""

from pathlib import Path

from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search.optuna import OptunaSearch

from fdual.sweep import trainable

tuner = tune.Tuner(
    tune.with_resources(trainable, {"cpu": 1}),
    param_space={
        "env": "Hopper-v5",
        "eval.times": 10,
        "update.learning_rate": tune.loguniform(3e-4, 5e-3),
        "objective.epsilon": tune.loguniform(0.005, 0.2),
    },
    tune_config=tune.TuneConfig(
        metric="eval_return",
        mode="max",
        num_samples=12,
        search_alg=OptunaSearch(seed=1),
        scheduler=ASHAScheduler(max_t=10, grace_period=3),
    ),
    run_config=tune.RunConfig(
        storage_path=str(Path("runs/sweeps").absolute()),
        failure_config=tune.FailureConfig(max_failures=3),
        checkpoint_config=tune.CheckpointConfig(num_to_keep=2),
    ),
)
best = tuner.fit().get_best_result()
print(best.config, best.checkpoint)
