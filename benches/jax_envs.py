"""Tasks for the JAX baseline: Pendulum by its equations, MuJoCo's models in MJX, and tasks in NumPy."""

from importlib.resources import files
from typing import Any

import jax
import jax.numpy as jnp

from jax_ppo import Env, Tree, timed

MODELS = {"Hopper-v5": ("hopper", 4), "Ant-v5": ("ant", 5), "Humanoid-v5": ("humanoid", 5)}
SIMULATED_STEPS = 8


def pendulum() -> Env:
    def step(state: Tree, action: Tree) -> tuple[Tree, Tree, Tree]:
        (angle, speed), torque = state, 2 * action[0]
        cost = ((angle + jnp.pi) % (2 * jnp.pi) - jnp.pi) ** 2 + 0.1 * speed**2 + 0.001 * torque**2
        speed = (speed + (15 * jnp.sin(angle) + 3 * torque) * 0.05).clip(-8, 8)
        return jnp.array([angle + speed * 0.05, speed]), -cost, jnp.array(False)

    return Env(
        reset=lambda key: jax.random.uniform(key, (2,), minval=-1) * jnp.array([jnp.pi, 1]),
        observe=lambda state: jnp.array([jnp.cos(state[0]), jnp.sin(state[0]), state[1]]),
        step=step,
        actions=1,
        time_limit=200,
    )


class Draws:
    """The random numbers of a task in NumPy, from a key of JAX's."""

    def __init__(self, key: Tree) -> None:
        self.key = key

    def split(self) -> Tree:
        self.key, own = jax.random.split(self.key)
        return own

    def uniform(self, low: float, high: float, size: int) -> Tree:
        return jax.random.uniform(self.split(), (size,), minval=low, maxval=high)

    def normal(self, loc: float, scale: float, size: int) -> Tree:
        return loc + scale * jax.random.normal(self.split(), (size,))


def of_task(task: Any) -> Env:
    """A `fdual.Task` with `jax.numpy` in place of NumPy in its module. Its state carries the key."""
    task.step.__globals__["np"] = jnp

    def reset(key: Tree) -> Tree:
        draws = Draws(key)
        return task.reset(draws), jax.random.key_data(draws.key)

    def step(state: Tree, action: Tree) -> tuple[Tree, Tree, Tree]:
        draws = Draws(jax.random.wrap_key_data(state[1]))
        following, terms, terminated = task.step(state[0], action, draws)
        return (following, jax.random.key_data(draws.key)), sum(terms.values()), terminated

    return Env(reset, lambda state: task.observe(state[0]), step, task.action_space.shape[0], task.max_episode_steps)


def robot(task: str) -> Env:
    """It has Hopper's rules. MJX's guide advises few iterations of its solver, so it gets fewer than converge."""
    import mujoco
    from mujoco import mjx

    name, frames = MODELS[task]
    source: Any = mujoco.MjModel.from_xml_path(str(files("gymnasium") / f"envs/mujoco/assets/{name}.xml"))
    source.opt.solver, source.opt.iterations, source.opt.ls_iterations = mujoco.mjtSolver.mjSOL_NEWTON, 2, 6
    model, limits = mjx.put_model(source), source.actuator_ctrlrange[:, 1]
    blank = mjx.make_data(model)

    def step(state: Tree, action: Tree) -> tuple[Tree, Tree, Tree]:
        data = blank.replace(qpos=state[0], qvel=state[1], qacc_warmstart=state[2], ctrl=action * limits)
        data = jax.lax.fori_loop(0, frames, lambda _, data: mjx.step(model, data), data)
        reward = 1 + (data.qpos[0] - state[0][0]) / (frames * source.opt.timestep) - 1e-3 * (action**2).sum()
        return (data.qpos, data.qvel, data.qacc_warmstart), reward, (data.qpos[1] < 0.7) | (abs(data.qpos[2]) > 0.2)

    return Env(
        reset=lambda key: (
            blank.qpos + jax.random.uniform(key, blank.qpos.shape, minval=-5e-3, maxval=5e-3),
            blank.qvel,
            blank.qvel,
        ),
        observe=lambda state: jnp.concatenate([state[0][1:], state[1].clip(-10, 10)]),
        step=step,
        actions=source.nu,
        time_limit=1000,
    )


def simulation_seconds(task: str, envs: int) -> tuple[float, float]:
    """For one step of one environment in MJX under random actions, and to compile it."""
    env, keys = robot(task), jax.random.split(jax.random.key(0), envs)

    def run(carry: Tree) -> Tree:
        key, noise = jax.random.split(carry[1])
        actions = jax.random.uniform(noise, (SIMULATED_STEPS, envs, env.actions), minval=-1)
        return jax.lax.scan(lambda states, own: (jax.vmap(env.step)(states, own)[0], None), carry[0], actions)[0], key

    seconds, start_up = timed(run, (jax.vmap(env.reset)(keys), jax.random.key(1)))
    return seconds / (envs * SIMULATED_STEPS), start_up
