"""Exported policies, run by onnxruntime in Gymnasium's own unchanged tasks, beside what `train eval` reports.

python benches/transfer.py runs/mujoco/*/fdual/seed-1

A run with a robot of its own has that file in Gymnasium too, with the run's `env` keys.
"""

import json
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import onnxruntime

from ours import program

EPISODES = 100
NORMAL_95 = 1.96


def train(*arguments: str) -> str:
    return subprocess.check_output([program("train"), *arguments], text=True)


def make(task: str, run: Path) -> gymnasium.Env[Any, Any]:
    keys = tomllib.loads((run / "config.toml").read_text())["env"]
    if not keys.get("xml_file"):
        return gymnasium.make(task)
    own_keys = {"name", "keyframe", "action_scale", "contact_slots", "mass_range", "friction_range", "gain_range"}
    shared = {key: value for key, value in keys.items() if key not in own_keys}
    shared["xml_file"] = str((run / keys["xml_file"]).resolve())
    env = gymnasium.make(task, **shared)
    if keys["keyframe"]:
        inner: Any = env.unwrapped
        inner.init_qpos = inner.model.key(keys["keyframe"]).qpos
    return env


def gymnasium_returns(env: gymnasium.Env[Any, Any], model: Path) -> list[float]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session, returns = onnxruntime.InferenceSession(model, options), []
    for seed in range(EPISODES):
        observation, _ = env.reset(seed=seed)
        total, terminated, truncated = 0.0, False, False
        while not (terminated or truncated):
            (actions,) = session.run(None, {"observations": observation[None].astype(np.float32)})
            observation, reward, terminated, truncated, _ = env.step(actions[0])
            total += float(reward)
        returns.append(total)
    return returns


def main() -> None:
    print("| Task | `train eval` | Gymnasium | Difference | Within |\n|---|---|---|---|---|")
    for run in sys.argv[1:]:
        ours = json.loads(train("eval", run, "--episodes", str(EPISODES), "--json"))
        with tempfile.TemporaryDirectory() as folder:
            train("export", run, "--onnx", f"{folder}/policy.onnx")
            theirs = gymnasium_returns(make(ours["env"], Path(run)), Path(folder) / "policy.onnx")
        mean, margin = ours["mean_return"], ours["confidence_interval"][1] - ours["mean_return"]
        their_mean, their_margin = np.mean(theirs), NORMAL_95 * np.std(theirs, ddof=1) / np.sqrt(EPISODES)
        gap = their_mean - mean
        criteria = {"sampling error": np.hypot(margin, their_margin), "5%": 0.05 * abs(mean), "**neither**": np.inf}
        within = next(name for name, bound in criteria.items() if abs(gap) <= bound)
        scores = f"{mean:,.1f} ± {margin:,.1f} | {their_mean:,.1f} ± {their_margin:,.1f}"
        print(f"| {ours['env']} | {scores} | {gap / abs(mean):+.1%} | {within} |", flush=True)


if __name__ == "__main__":
    main()
