"""A trainable for Ray Tune. It needs `pip install "fdual[sweep]"`."""

import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import ray
from ray import tune

from . import _native
from ._config import assignments
from ._runs import host_of, is_hosted, metrics, start, target_of


def pci_key(address: str) -> tuple[int, ...]:
    """nvidia-smi and Vulkan pad an address's numbers differently."""
    return tuple(int(part, 16) for part in address.replace(".", ":").split(":"))


def device_for(gpu_ids: list[int | str]) -> str:
    """The adapter behind Ray's first GPU. Vulkan lists all adapters, in an order of its own."""
    if not gpu_ids:
        return "cpu"
    query = ["nvidia-smi", f"--id={gpu_ids[0]}", "--query-gpu=pci.bus_id", "--format=csv,noheader"]
    address = subprocess.run(query, check=True, capture_output=True, text=True).stdout.strip()
    for index, found in _native.gpus():
        if found and pci_key(found) == pci_key(address):
            return f"gpu:{index}"
    raise RuntimeError(f"Ray gave this trial the GPU at {address}, but Vulkan has no adapter there")


def trainable(config: dict[str, Any]) -> None:
    """Trains `config["env"]`, with the other entries as keys of fdual's config, on the cores and GPU that Ray gave it.

    At each evaluation it reports `eval_return`, `steps` and the curves, with the run's folder as a checkpoint.
    """
    cores = ray.get_runtime_context().get_assigned_resources().get("CPU", 1)  # type: ignore[no-untyped-call]
    os.environ["RAYON_NUM_THREADS"] = str(max(1, int(cores)))
    settings = {"device": device_for(list(ray.get_gpu_ids())), **config}
    env = settings.pop("env")
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch, "run")
        if checkpoint := tune.get_checkpoint():
            checkpoint.to_directory(os.fspath(run))
            # A scheduler may have changed the config, or given this trial another's checkpoint with that one's seed.
            kept = {key: value for key, value in settings.items() if key != "seed"}
            host = host_of(env)
            trainer = _native.Trainer.resume(run, assignments(kept, hosted=is_hosted(target_of(env), host)), host)
        else:
            trainer = start(env, settings, run, None)
        try:
            finished = trainer.finished()
            while not finished:
                trainer.advance(float("inf"))
                report, finished = metrics(trainer), trainer.finished()
                if finished:
                    trainer.summarise()
                else:
                    trainer.checkpoint()
                report["eval_return"] = report["eval/mean_reward"]
                tune.report(report, checkpoint=tune.Checkpoint.from_directory(run))
        finally:
            trainer.close()
