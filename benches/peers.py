"""fdual beside its peers, on this machine and in this run, with the ratios.

    python benches/peers.py cpu
    python benches/peers.py gpu [update] [loop] [simulation]

Where a peer has settings that change its speed and not its work, it gets the fastest of several. Brackets hold the
seconds of compilation and start-up. A peer that is not installed is left out.
"""

import os
import sys
import time
from functools import cache
from importlib.util import find_spec
from itertools import pairwise
from typing import Any

from ours import Result, measure, row, run_parts, shape, table

os.environ["JAX_PLATFORMS"] = "cuda" if "gpu" in sys.argv else "cpu"
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import jax
import jax.numpy as jnp

import jax_envs
from jax_ppo import Ppo, loop_seconds, timed, update_seconds

# In seconds: the time of one piece of work, and that of the start-up.
Timing = tuple[float, float]

HALF = {"gpu": jnp.float16, "cpu": jnp.bfloat16}
UPDATES = [((64, 64), 256), ((64, 64), 16_384), ((256, 256), 16_384), ((512, 256, 128), 16_384)]


def timing(result: Result) -> Timing:
    return result["seconds"], result["start_up"]


def micro(timing: Timing) -> str:
    return f"{timing[0] * 1e6:,.1f} µs ({timing[1]:.1f})"


def rate(timing: Timing) -> str:
    return f"{1 / timing[0]:,.0f} ({timing[1]:.1f})"


@cache
def peak_rate(device: str, dtype: Any) -> float:
    """Operations a second in a large matrix product. A multiplication and its addition are two."""
    side = 8192 if device == "gpu" else 2048
    square = jax.random.normal(jax.random.key(0), (side, side), dtype) / side**0.5
    return 2 * side**3 / timed(lambda left: jnp.matmul(left, square, precision="highest"), square, 0.3)[0]


@cache
def bandwidth() -> float:
    """Bytes read and written in a second."""
    floats = 1 << 27
    function = jax.jit(lambda values: values + 1, donate_argnums=0)
    values, start = jax.block_until_ready(function(jnp.zeros(floats))), time.perf_counter()
    for _ in range(10):
        values = function(values)
    jax.block_until_ready(values)
    return 10 * 8 * floats / (time.perf_counter() - start)


def variants(device: str, hidden: tuple[int, ...], epochs: int, minibatches: int = 16) -> list[Ppo]:
    unroll = minibatches if device == "gpu" else 1
    return [Ppo(hidden, epochs, minibatches, dtype, unroll) for dtype in (jnp.float32, HALF[device])]


def update(device: str) -> None:
    """Both networks with Adam, at HalfCheetah's sizes."""
    table("One update | fdual | JAX | Ratio | Floor | Of the floor's speed")
    for hidden, minibatch in UPDATES:
        envs = 64 if minibatch == 256 else 8192
        ours = measure(f"update HalfCheetah-v5 device={device} {shape(envs, 16 * minibatch // envs, hidden=hidden)}")
        inputs, outputs = ours["sizes"]
        theirs = min(update_seconds(ppo, inputs, outputs, minibatch) for ppo in variants(device, hidden, 5))
        # Each weight is used forward, for its gradient and, past the first layer, for its input's gradient.
        weights = sum(a * b for last in (outputs, 1) for a, b in pairwise([inputs, *hidden, last]))
        operations = 2 * minibatch * (3 * weights - 2 * inputs * hidden[0])
        moved = 4 * (minibatch * (inputs + outputs + 3) + 6 * weights)
        peak = max(peak_rate(device, dtype) for dtype in (jnp.float32, HALF[device]))
        floor = max(operations / peak, moved / bandwidth())
        name = f"{' by '.join(map(str, hidden))}, minibatch {minibatch:,}"
        ratio = f"{theirs[0] / ours['seconds']:.1f}"
        row(name, micro(timing(ours)), micro(theirs), ratio, f"{floor * 1e6:,.1f} µs", f"{floor / ours['seconds']:.0%}")


def loop(device: str) -> None:
    envs, steps = (8192, 32) if device == "gpu" else (64, 64)
    table(f"Training, {envs:,} envs by {steps} steps, steps/s | f-dual | Our PPO | Peer | Its speed | Ratio")
    cases = [("Pendulum-v1", 5), ("Hopper-v5", 5)] + [("Hopper-v5", 1)] * (device == "gpu")
    for task, epochs in cases:
        job = f"loop {task} device={device} {shape(envs, steps, epochs)}"
        ours, ppo = (timing(measure(f"{job} algo={algo} timed=2")) for algo in ("fdual", "ppo"))
        peers, settings = {}, variants(device, (64, 64), epochs)
        if task == "Pendulum-v1":
            peers["JAX"] = min(loop_seconds(own, jax_envs.pendulum(), envs, steps) for own in settings)
        elif find_spec("mujoco"):
            peers["JAX on MJX"] = loop_seconds(settings[-1], jax_envs.robot(task), envs, steps)
        if device == "cpu" and find_spec("stable_baselines3"):
            import python_peers

            peers["Stable-Baselines3"] = python_peers.stable_baselines_seconds(task, envs, steps)
        for peer, theirs in peers.items() or [("none installed", (float("nan"), 0.0))]:
            row(f"{task}, {epochs} epochs", rate(ours), rate(ppo), peer, rate(theirs), f"{theirs[0] / ours[0]:.1f}")


def simulation(device: str) -> None:
    """The floor has the operations that no step can skip, so no contacts, each at the rate of a fused multiply-add."""
    envs = 8192 if device == "gpu" else 256
    table(f"Simulation, {envs:,} envs, steps/s | fdual | Peer | Its speed | Ratio | Floor | Of the floor's speed")
    for task in jax_envs.MODELS:
        ours, peers = measure(f"simulate {task} device={device} rollout.envs={envs}"), {}
        if device == "gpu" and find_spec("mujoco"):
            peers["MJX"] = jax_envs.simulation_seconds(task, envs)
        if device == "cpu" and find_spec("envpool"):
            import python_peers

            peers["EnvPool"] = python_peers.envpool_seconds(task, envs)
        # All three integrate by RK4, which evaluates the dynamics four times in each frame.
        straight, looped = ours["operations"]
        floor = 2 * (straight + 4 * jax_envs.MODELS[task][1] * looped) / peak_rate(device, jnp.float32)
        for peer, theirs in peers.items() or [("none installed", (float("nan"), 0.0))]:
            ratio, share = f"{theirs[0] / ours['seconds']:.0f}", f"{floor / ours['seconds']:.0%}"
            row(task, rate(timing(ours)), peer, rate(theirs), ratio, f"{1 / floor:,.0f}", share)


if __name__ == "__main__":
    print("JAX", jax.__version__, "on", jax.devices()[0].device_kind)
    run_parts(__doc__, update, loop, simulation)
