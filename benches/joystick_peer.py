"""Steps a second of Go1's training here, and in rsl_rl on EnvPool with the networks, batch and epochs of our preset."""

import contextlib
import io
import json
import subprocess
import tempfile
import time
import tomllib
from pathlib import Path
from typing import Any

import envpool
import numpy as np
import torch
from rsl_rl.runners import OnPolicyRunner
from tensordict import TensorDict

from ours import program, row, table

TASK = "Go1JoystickFlatTerrain"
OUR_STEPS = "1M"
PEER_STEPS = 100_000


class PooledEnvs:
    """EnvPool's environments as the `VectorEnv` of rsl_rl."""

    def __init__(self, count: int) -> None:
        self.envs = envpool.make_gymnasium(f"{TASK}-v1", num_envs=count)
        self.num_envs = count
        self.device = "cpu"
        self.num_actions = self.envs.action_space.shape[0]
        self.cfg: dict[str, Any] = {}
        self.observation, _ = self.envs.reset()

    def get_observations(self) -> Any:
        return TensorDict(
            {key: torch.from_numpy(rows).float() for key, rows in self.observation.items()}, self.num_envs
        )

    def step(self, actions: Any) -> tuple[Any, Any, Any, dict[str, Any]]:
        self.observation, reward, terminated, truncated, _ = self.envs.step(actions.numpy().astype(np.float64))
        ended = torch.from_numpy(terminated | truncated)
        extras = {"time_outs": torch.from_numpy(truncated), "final_obs": self.get_observations()}
        return self.get_observations(), torch.from_numpy(reward), ended, extras


def peer_rate(config: dict[str, Any]) -> float:
    model, rollout, update = config["model"], config["rollout"], config["update"]
    network = {"class_name": "MLPModel", "activation": model["activation"], "obs_normalization": True}
    settings = {
        "num_steps_per_env": rollout["steps"],
        "save_interval": PEER_STEPS,
        "check_for_nan": False,
        "obs_groups": {"actor": ["state"], "critic": ["privileged_state"]},
        "actor": network | {"hidden_dims": model["hidden"], "distribution_cfg": {"class_name": "GaussianDistribution"}},
        "critic": network | {"hidden_dims": model.get("critic_hidden", model["hidden"])},
        "algorithm": {
            "class_name": "PPO",
            "num_learning_epochs": update["epochs"],
            "num_mini_batches": update["minibatches"],
        },
    }
    batch = rollout["envs"] * rollout["steps"]
    iterations = PEER_STEPS // batch
    with contextlib.redirect_stdout(io.StringIO()):
        runner = OnPolicyRunner(PooledEnvs(rollout["envs"]), settings)
        runner.learn(1)
        began = time.perf_counter()
        runner.learn(iterations)
    return float(iterations * batch / (time.perf_counter() - began))


def main() -> None:
    with tempfile.TemporaryDirectory() as out:
        flags = ["--device", "cpu", "--steps", OUR_STEPS, "--set", "eval.times=1", "--out", out]
        subprocess.run([program("train"), TASK, *flags], check=True, capture_output=True)
        ours = json.loads(Path(out, "summary.json").read_text())["steps_per_second"]
        theirs = peer_rate(tomllib.loads(Path(out, "config.toml").read_text()))
    table("fdual, steps/s | rsl_rl on EnvPool | Ratio")
    row(f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.1f}")


if __name__ == "__main__":
    main()
