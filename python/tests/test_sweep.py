import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import ray
from ray import tune
from ray.cluster_utils import Cluster
from ray.tune.search.optuna import OptunaSearch

import fdual
from fdual import sweep
from toys import SMALL


def test_rays_gpu_is_found_by_its_pci_address(monkeypatch):
    answer = subprocess.CompletedProcess([], 0, stdout="00000000:C1:00.0\n")
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: answer)
    monkeypatch.setattr(sweep._native, "gpus", lambda: [(0, "0000:41:00.0"), (1, "0000:c1:00.0")])
    assert (sweep.device_for([0]), sweep.device_for([])) == ("gpu:1", "cpu")
    monkeypatch.setattr(sweep._native, "gpus", lambda: [(0, "0000:41:00.0")])
    with pytest.raises(RuntimeError, match="no adapter"):
        sweep.device_for([0])


def test_a_trial_that_takes_over_a_checkpoint_trains_with_its_own_config(monkeypatch):
    """Population-based training does this."""
    donor = fdual.train("Pendulum-v1", steps=640, device="cpu", config=SMALL)
    reports = []
    monkeypatch.setattr(ray, "get_runtime_context", lambda: SimpleNamespace(get_assigned_resources=dict))
    monkeypatch.setattr(ray, "get_gpu_ids", list)
    monkeypatch.setattr(tune, "get_checkpoint", lambda: tune.Checkpoint.from_directory(donor.path))
    monkeypatch.setattr(tune, "report", lambda report, **_: reports.append(report))
    monkeypatch.setenv("RAYON_NUM_THREADS", "1")
    changed = {"steps": 1280, "update.schedule": "constant", "update.learning_rate": 0.125}
    sweep.trainable({"env": "Pendulum-v1", **SMALL, **changed})
    assert (reports[-1]["steps"], reports[-1]["train/learning_rate"]) == (1280, 0.125)


@pytest.fixture
def cluster(monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    # Even with usage reports off, this server asks the clouds' metadata addresses where it is running.
    monkeypatch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
    node = {"node_ip_address": "127.0.0.1", "object_store_memory": 100_000_000}
    cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False, **node})
    workers = [cluster.add_node(num_cpus=1, **node) for _ in range(2)]
    ray.init(address=cluster.address)
    yield cluster, workers
    ray.shutdown()
    cluster.shutdown()


def test_a_sweep_survives_a_dead_worker_and_stops_a_trial_early(cluster):
    cluster, workers = cluster
    reports = {}

    class Saboteur(tune.Callback):
        def __reduce__(self):
            """Tune saves its callbacks, and a cluster cannot be saved."""
            return tune.Callback, ()

        def on_trial_result(self, iteration, trials, trial, result, **info):
            reports.setdefault(trial.trial_id, []).append(result["pid"])
            if len(workers) == 2 and len(reports[trial.trial_id]) == 3:
                raylet = psutil.Process(result["pid"]).ppid()
                (own,) = (node for node in workers if node.all_processes["raylet"][0].process.pid == raylet)
                workers.remove(own)
                cluster.remove_node(own, allow_graceful=False)

    fixed = {"steps": "1M", "eval.times": 20}
    results = tune.Tuner(
        sweep.trainable,
        param_space={"env": "Pendulum-v1", "update.learning_rate": tune.loguniform(1e-3, 3e-3), **fixed},
        tune_config=tune.TuneConfig(metric="eval_return", mode="max", num_samples=3, search_alg=OptunaSearch(seed=0)),
        run_config=tune.RunConfig(
            storage_path=os.getcwd(),
            failure_config=tune.FailureConfig(max_failures=2),
            callbacks=[Saboteur()],
            stop=lambda trial, _: trial in list(reports)[2:],
            verbose=0,
        ),
    ).fit()

    assert not results.errors
    by_id = {result.metrics["trial_id"]: result for result in results}
    *whole, stopped = (by_id[trial_id] for trial_id in reports)
    assert stopped.metrics["steps"] < stopped.metrics["total_steps"]
    (moved,) = (result for result in whole if len(set(reports[result.metrics["trial_id"]])) == 2)
    assert len(reports[moved.metrics["trial_id"]]) <= 21
    alone = fdual.train(
        "Pendulum-v1", device="cpu", config={**fixed, "update.learning_rate": moved.config["update.learning_rate"]}
    )
    assert (
        Path(moved.checkpoint.path, "policy.safetensors").read_bytes()
        == (alone.path / "policy.safetensors").read_bytes()
    )
    assert all(result.metrics["eval_return"] > -250 for result in whole)
