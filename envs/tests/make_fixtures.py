"""Records steps of Gymnasium's tasks, for `gymnasium.rs` to check ours against.

    python envs/tests/make_fixtures.py RUNS [TASK...]

RUNS holds a trained run of each task, as the `returns` benchmark leaves them. Each task gets one safetensors file, and
each tensor in it is a group of cases, one to a row: the state, the action, then Gymnasium's next observation, reward
and termination flag. The group `reset` holds moments of first observations. The group `options` holds short episodes
under the keyword arguments in the file's metadata: the state, three actions, three rewards and the last observation.
"""

import json
import sys
from collections.abc import Callable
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

MUJOCO_TASKS = "InvertedPendulum InvertedDoublePendulum Reacher Pusher Swimmer Hopper Walker2d HalfCheetah Ant"
HUMANOIDS = ["Humanoid-v5", "HumanoidStandup-v5"]
TASKS = ["Pendulum-v1", "MountainCarContinuous-v0", *(f"{name}-v5" for name in MUJOCO_TASKS.split()), *HUMANOIDS]
PLAY_CASES = 1000
POSES = 300_000
CONTACT_CASES = 40
RESETS = 20_000
MAX_DEPTH = 0.02

MOVING = {"forward_reward_weight": 2.5, "ctrl_cost_weight": 0.3, "frame_skip": 3}
UPRIGHT = MOVING | {"healthy_reward": 0.7, "terminate_when_unhealthy": False}
WITH_X = {"exclude_current_positions_from_observation": False}
OPTIONS: dict[str, dict[str, Any]] = {
    "Pendulum": {"g": 3.7},
    "MountainCarContinuous": {"goal_velocity": 0.5},
    "InvertedPendulum": {"frame_skip": 1},
    "InvertedDoublePendulum": {"frame_skip": 2, "healthy_reward": 4},
    "Reacher": {"reward_dist_weight": 3, "reward_control_weight": 0.2},
    "Pusher": {"reward_near_weight": 2, "reward_dist_weight": 3, "reward_control_weight": 0.2},
    "Swimmer": MOVING | WITH_X,
    "Hopper": UPRIGHT
    | {"healthy_z_range": [1.1, 1.6], "healthy_state_range": [-6, 6], "healthy_angle_range": [-1, 0.1]},
    "Walker2d": UPRIGHT | WITH_X | {"healthy_z_range": [1.1, 1.3], "healthy_angle_range": [-0.2, 0.4]},
    "HalfCheetah": MOVING,
    "Ant": UPRIGHT | {"main_body": "aux_2", "contact_force_range": [-2, 5], "contact_cost_weight": 0.01},
    "Humanoid": UPRIGHT | WITH_X | {"contact_cost_range": [0.01, 0.2], "include_cinert_in_observation": False},
    "HumanoidStandup": {"impact_cost_weight": 1e-5, "ctrl_cost_weight": 2, "include_cfrc_ext_in_observation": False},
}


class Oracle:
    """A Gymnasium task whose state can be read and set."""

    def __init__(self, name: str, options: dict[str, Any] | None = None) -> None:
        self.env: Any = gymnasium.make(name, **options or {})
        self.inner: Any = self.env.unwrapped
        self.is_mujoco = hasattr(self.inner, "model")
        if name in HUMANOIDS:
            # Their own solver often stops before it converges.
            self.inner.model.opt.solver = mujoco.mjtSolver.mjSOL_NEWTON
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

    def trajectories(self, starts: list[Case]) -> Array:
        """Those that do not terminate. A travelling robot starts far from the origin."""
        rows = []
        for state, _ in starts[::-20]:
            travels = hasattr(self.inner, "_exclude_current_positions_from_observation")
            start = self.row((state + 500 * travels * (np.arange(len(state)) == 0), self.random_action()))
            actions = [self.random_action().astype(np.float32) for _ in range(2)]
            steps = [self.inner.step(action.astype(np.float64)) for action in actions]
            if not (start[-1] or any(step[2] for step in steps)):
                first = start[: len(state) + len(actions[0])]
                rows.append(np.concatenate([first, *actions, [start[-2]], [step[1] for step in steps], steps[-1][0]]))
        return np.array(rows, dtype=np.float32)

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

    def random_pose(self) -> Array:
        """Anywhere in the joints' ranges and a little past them, with a root at any height and tilt."""
        model, data = self.inner.model, self.inner.data
        qpos = np.array(model.qpos0)
        for joint in map(model.joint, range(model.njnt)):
            start, (low, high) = joint.qposadr[0], joint.range
            if joint.type[0] == mujoco.mjtJoint.mjJNT_FREE:
                turn = self.rng.normal(size=4)
                qpos[start + 2 : start + 7] = [self.rng.uniform(0, 1.5), *turn / np.linalg.norm(turn)]
            elif joint.limited[0]:
                qpos[start] = self.rng.uniform(low - 0.03, high + 0.03)
            else:
                qpos[start] += self.rng.uniform(*((-1.3, 0.3) if joint.name == "rootz" else (-3.2, 3.2)))
        if self.env.spec.name == "Pusher":
            data.qpos[:] = qpos
            mujoco.mj_kinematics(model, data)
            near_hand = (data.body("tips_arm").xpos - model.body("object").pos)[1::-1]
            qpos[-4:] = [*near_hand + self.rng.uniform(-0.2, 0.2, 2), 0, 0]
        return qpos

    def kinds_of_contact(self) -> list[str]:
        """Each pair of geoms is a kind of its own, unless the robot has so many that their shapes must do."""
        model, data = self.inner.model, self.inner.data

        def label(geom: int) -> str:
            shape = mujoco.mjtGeom(model.geom_type[geom]).name.removeprefix("mjGEOM_").lower()
            return shape if self.env.spec.id in HUMANOIDS else model.geom(geom).name or f"{shape} {geom}"

        contacts = {f"contact {label(first)}, {label(second)}" for first, second in data.contact.geom}
        beyond = (data.qpos[model.jnt_qposadr, None] - model.jnt_range) * [-1, 1] > 0
        return sorted(contacts) + ["joint limit"] * bool((beyond.any(1) & model.jnt_limited.astype(bool)).any())

    def contact_cases(self) -> dict[str, list[Case]]:
        """Shallow contacts and joints at their limits."""
        model, data = self.inner.model, self.inner.data
        groups: dict[str, list[Case]] = {}
        for _ in range(POSES):
            data.qpos[:] = self.random_pose()
            mujoco.mj_kinematics(model, data)
            mujoco.mj_collision(model, data)
            if data.ncon and data.contact.dist.min() < -MAX_DEPTH:
                continue
            for group in (groups.setdefault(kind, []) for kind in self.kinds_of_contact()):
                if len(group) < CONTACT_CASES:
                    group.append((np.concatenate([data.qpos, self.rng.normal(size=model.nv)]), self.random_action()))
        return {kind: cases for kind, cases in groups.items() if len(cases) == CONTACT_CASES}

    def reset_moments(self) -> Array:
        """The mean, deviation and mean absolute deviation of each component. The last tells normal from uniform."""
        first = np.array([self.env.reset(seed=seed)[0] for seed in range(RESETS)], dtype=np.float64)
        return np.array([first.mean(0), first.std(0), np.abs(first - first.mean(0)).mean(0)], dtype=np.float32)


def trained_policy(run: Path, rng: np.random.Generator) -> Policy:
    """Reads the policy file as docs/runs.md describes it."""
    tensors = load_file(run / "policy.safetensors")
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
    runs, *names = sys.argv[1:]
    for name in names or TASKS:
        oracle = Oracle(name)
        groups = {"random play": oracle.play(oracle.random_action)}
        groups["trained play"] = oracle.play(trained_policy(Path(runs) / f"{name}_fdual_1", oracle.rng))
        if oracle.is_mujoco:
            groups |= oracle.contact_cases()
        tensors = {group: np.array([oracle.row(case) for case in cases]) for group, cases in groups.items()}
        tensors["reset"] = oracle.reset_moments()
        options = OPTIONS[name.split("-")[0]]
        tensors["options"] = Oracle(name, options).trajectories(groups["trained play"])
        as_toml = "\n".join(f"{key} = {json.dumps(value)}" for key, value in options.items())
        save_file(tensors, Path(__file__).parent / "fixtures" / f"{name}.safetensors", metadata={"options": as_toml})
        print(name, {group: len(rows) for group, rows in tensors.items()})


if __name__ == "__main__":
    main()
