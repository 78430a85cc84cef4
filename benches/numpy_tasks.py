"""Tasks in NumPy beside the built-in Hopper, JAX and Stable-Baselines3. It needs `pip install .`.

python benches/numpy_tasks.py cpu [recording] [hopper] [quadrotor] [control_suite]
"""

import os
import statistics
import tempfile
import time
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

import fdual
from fdual._compile import record
from fdual._loading import load_class
from ours import row, run_parts, table

EXAMPLES = Path(__file__).parent.parent / "python" / "examples"
REPEATS = 5
ENVS = 64
STEPS = 64
CHEETAH: dict[str, Any] = {"steps": "8M"}
WALKER: dict[str, Any] = {"steps": "10M", "objective.entropy_bonus": 0.01}


def example(file: str, name: str) -> Any:
    """Each call runs the file anew, so its task has globals of its own."""
    return load_class(str(EXAMPLES / file), name)()


def seconds_of(function: Callable[..., object], *args: Any, **kwargs: Any) -> float:
    start = time.perf_counter()
    function(*args, **kwargs)
    return time.perf_counter() - start


def trained(task: Any, device: str, **options: Any) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as out:
        return fdual.train(task, device=device, out=out, **options).summary


def recording(_: str) -> None:
    humanoid = example("hopper.py", "Hopper")
    humanoid.robot = fdual.Robot(str(files("gymnasium") / "envs/mujoco/assets/humanoid.xml"), frame_skip=5)
    humanoid.action_space = humanoid.robot.action_space
    humanoid.reset = lambda random: humanoid.robot.reset(qvel=random.normal(0, 0.01, humanoid.robot.nv))
    humanoid.observe = lambda data: [data.qpos[2:], data.qvel, data.cinert, data.cvel, data.cfrc_ext]
    tasks = {"Quadrotor": example("quadrotor.py", "Quadrotor"), "Hopper": example("hopper.py", "Hopper")}
    table("Recording | Seconds")
    for name, task in {**tasks, "Humanoid, observed as in Gymnasium": humanoid}.items():
        row(name, f"{statistics.median(seconds_of(record, task) for _ in range(REPEATS)):.3f}")


def hopper(device: str) -> None:
    """Whole calls of `fdual.train`, recording included, in turn."""
    tasks = ["Hopper-v5", example("hopper.py", "Hopper")]
    options = {"steps": "1M", "config": {"preset": "none"}}
    times = [[seconds_of(trained, task, device, **options) for task in tasks] for _ in range(REPEATS)]
    built_in, written = map(statistics.median, zip(*times, strict=True))
    table("Hopper, 1M steps | Built in | In NumPy | Ratio")
    row("Seconds", f"{built_in:.2f}", f"{written:.2f}", f"{written / built_in:.2f}")


class PlainEnv(gymnasium.Env[Any, Any]):
    """A task on plain NumPy values, as its author would hand it to another library."""

    def __init__(self, task: Any) -> None:
        self.task = task
        self.action_space = task.action_space
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, self.reset()[0].shape, np.float64)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.state = self.task.reset(self.np_random)
        return self.task.observe(self.state), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self.state, terms, terminated = self.task.step(self.state, action, self.np_random)
        return self.task.observe(self.state), sum(terms.values()), bool(terminated), False, {}


def quadrotor(device: str) -> None:
    os.environ["JAX_PLATFORMS"] = "cuda" if device == "gpu" else "cpu"
    import jax_envs
    from jax_ppo import Ppo, loop_seconds
    from python_peers import stable_baselines_seconds

    task = example("quadrotor.py", "Quadrotor")
    ours = statistics.median(trained(task, device, steps="2M")["steps_per_second"] for _ in range(REPEATS))
    in_jax = jax_envs.of_task(example("quadrotor.py", "Quadrotor"))
    limited = gymnasium.wrappers.TimeLimit
    peers = {
        "JAX": loop_seconds(Ppo((64, 64), 5, 16, np.float32, 1), in_jax, ENVS, STEPS),
        "Stable-Baselines3": stable_baselines_seconds(
            lambda: limited(PlainEnv(task), task.max_episode_steps), ENVS, STEPS
        ),
    }
    table("Quadrotor, steps/s | fdual | Peer | Its speed | Ratio")
    for name, (seconds, _) in peers.items():
        row("", f"{ours:,.0f}", name, f"{1 / seconds:,.0f}", f"{ours * seconds:.1f}")


def played_in_dm_control(policy_file: Path, domain: str, name: str, episodes: int = 30) -> float:
    os.environ.setdefault("MUJOCO_GL", "disable")
    import onnxruntime
    from dm_control import suite

    policy = onnxruntime.InferenceSession(policy_file)
    env = suite.load(domain, name, task_kwargs={"random": 1})
    earned = 0.0
    for _ in range(episodes):
        moment = env.reset()
        while not moment.last():
            observation = np.hstack([np.ravel(part) for part in moment.observation.values()]).astype(np.float32)
            moment = env.step(policy.run(None, {policy.get_inputs()[0].name: observation[None]})[0][0])
            earned += moment.reward
    return earned / episodes


def control_suite(device: str) -> None:
    table("Task | Seed | Return in fdual | Return in dm_control")
    for kind, domain, name, options in [
        ("CheetahRun", "cheetah", "run", CHEETAH),
        ("WalkerWalk", "walker", "walk", WALKER),
    ]:
        for seed in (1, 2, 3):
            with tempfile.TemporaryDirectory() as out:
                run = fdual.train(example("control_suite.py", kind), seed=seed, device=device, out=out, config=options)
                run.policy.export(run.path / "policy.onnx")
                theirs = played_in_dm_control(run.path / "policy.onnx", domain, name)
            row(kind, seed, f"{run.summary['eval_return']:.0f}", f"{theirs:.0f}")


if __name__ == "__main__":
    run_parts(__doc__, recording, hopper, quadrotor, control_suite)
