"""Records single steps of Gymnasium's tasks, for `gymnasium.rs` to check ours against.

    python envs/tests/make_fixtures.py TRAIN_BINARY [TASK...]

Each task gets one safetensors file. Each tensor in it is a group of cases, one to a row: the state, the action, then
Gymnasium's next observation, reward and termination flag. The group `reset` holds moments of first observations.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gymnasium
import mujoco
import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

Array = NDArray[Any]
Case = tuple[Array, Array]
Policy = Callable[[Array], Array]

TASKS = ["Pendulum-v1", "MountainCarContinuous-v0", "Hopper-v5", "Walker2d-v5", "HalfCheetah-v5"]
PLAY_CASES = 1000
CONTACT_CASES = 40
RESETS = 20_000
MAX_DEPTH = 0.02


class Oracle:
    """A Gymnasium task whose state can be read and set."""

    def __init__(self, name: str) -> None:
        self.env: Any = gymnasium.make(name)
        self.inner: Any = self.env.unwrapped
        self.is_mujoco = hasattr(self.inner, "model")
        self.rng = np.random.default_rng(0)

    def state(self) -> Array:
        return np.array(self.inner.state_vector() if self.is_mujoco else self.inner.state)

    def random_action(self, _observation: Array | None = None) -> Array:
        return self.rng.uniform(self.env.action_space.low, self.env.action_space.high)

    def row(self, case: Case) -> Array:
        """Rounds a case to float32, so that both simulators start from the same numbers, and steps it."""
        state, action = (part.astype(np.float32).astype(np.float64) for part in case)
        if self.is_mujoco:
            mujoco.mj_resetData(self.inner.model, self.inner.data)
            self.inner.set_state(*np.split(state, [self.inner.model.nq]))
        else:
            self.inner.state = state.copy()
        observation, reward, terminated, _, _ = self.inner.step(action)
        return np.concatenate([state, action, observation, [reward, terminated]]).astype(np.float32)

    def play(self, policy: Policy) -> list[Case]:
        """A sample of the steps of whole episodes, with each episode's last step among them."""
        steps: list[Case] = []
        last_steps: list[Case] = []
        while len(steps) < 20 * PLAY_CASES:
            observation, _ = self.env.reset(seed=int(self.rng.integers(2**31)))
            ended = False
            while not ended:
                steps.append((self.state(), policy(observation)))
                observation, _, terminated, truncated, _ = self.env.step(steps[-1][1])
                ended = terminated or truncated
            last_steps.append(steps.pop())
        last_steps = last_steps[: PLAY_CASES // 10]
        chosen = self.rng.choice(len(steps), PLAY_CASES - len(last_steps), replace=False)
        return last_steps + [steps[index] for index in chosen]

    def random_poses(self) -> Iterator[Array]:
        """Poses all over the joints' ranges and a little past them, at any height and pitch."""
        model = self.inner.model
        for _ in range(1_500_000):
            low, high = model.jnt_range.T
            qpos = np.where(model.jnt_limited, self.rng.uniform(low - 0.03, high + 0.03), self.rng.uniform(-3.2, 3.2))
            qpos[1] = model.qpos0[1] + self.rng.uniform(-1.3, 0.3)
            yield qpos

    def contact_cases(self) -> dict[str, list[Case]]:
        """Shallow contacts, grouped by the pair of geoms."""
        model, data = self.inner.model, self.inner.data
        groups: dict[str, list[Case]] = {}
        for qpos in self.random_poses():
            data.qpos[:] = qpos
            mujoco.mj_kinematics(model, data)
            mujoco.mj_collision(model, data)
            if data.ncon == 0 or data.contact.dist.min() < -MAX_DEPTH:
                continue
            for pair in sorted({tuple(pair) for pair in data.contact.geom}):
                group = groups.setdefault("contact " + " ".join(model.geom(geom).name for geom in pair), [])
                if len(group) < CONTACT_CASES:
                    group.append((np.concatenate([qpos, self.rng.normal(size=model.nv)]), self.random_action()))
        return groups

    def reset_moments(self) -> Array:
        """The mean, deviation and mean absolute deviation of each component. The last tells normal from uniform."""
        first = np.array([self.env.reset(seed=seed)[0] for seed in range(RESETS)], dtype=np.float64)
        return np.array([first.mean(0), first.std(0), np.abs(first - first.mean(0)).mean(0)], dtype=np.float32)


def trained_policy(train: str, name: str, rng: np.random.Generator) -> Policy:
    """Trains with the task's preset, and reads the policy file as docs/runs.md describes it."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([train, name, "--device", "cpu", "--out", f"{folder}/run"], check=True)
        tensors = load_file(f"{folder}/run/policy.safetensors")
    layers = sum(key.endswith(".weight") for key in tensors)
    low, high = tensors["action.low"], tensors["action.high"]

    def act(observation: Array) -> Array:
        values = (observation - tensors["observation.mean"]) / np.sqrt(tensors["observation.variance"] + 1e-8)
        values = values.clip(-10, 10)
        for layer in range(layers):
            values = (np.tanh(values) if layer else values) @ tensors[f"layers.{layer}.weight"]
            values = values + tensors[f"layers.{layer}.bias"]
        values = values + np.exp(tensors["log_std"]) * rng.normal(size=values.shape)
        return np.asarray((low + high) / 2 + (high - low) / 2 * values.clip(-1, 1))

    return act


def main() -> None:
    train, *names = sys.argv[1:]
    for name in names or TASKS:
        oracle = Oracle(name)
        groups = {"random play": oracle.play(oracle.random_action)}
        groups["trained play"] = oracle.play(trained_policy(train, name, oracle.rng))
        if oracle.is_mujoco:
            groups |= oracle.contact_cases()
        tensors = {group: np.array([oracle.row(case) for case in cases]) for group, cases in groups.items()}
        tensors["reset"] = oracle.reset_moments()
        save_file(tensors, Path(__file__).parent / "fixtures" / f"{name}.safetensors")
        print(name, {group: len(rows) for group, rows in tensors.items()})


if __name__ == "__main__":
    main()
