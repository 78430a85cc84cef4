"""PPO in JAX, compiled whole in the manner of PureJaxRL (Lu et al. 2022), with our networks and our optimiser."""

import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import optax

Tree = Any
CLIP, DISCOUNT, TRACE_DECAY = 0.2, 0.99, 0.95


@dataclass(frozen=True)
class Env:
    """Of one environment. `step` gives the next state, the reward and whether the episode has terminated."""

    reset: Callable[[Tree], Tree]
    observe: Callable[[Tree], Tree]
    step: Callable[[Tree, Tree], tuple[Tree, Tree, Tree]]
    actions: int
    time_limit: int


@dataclass(frozen=True)
class Ppo:
    hidden: Sequence[int]
    epochs: int
    minibatches: int
    dtype: Any = jnp.float32
    """Of the products' factors. On NVIDIA's matrix units, float32 means TF32, which rounds as float16 does."""
    unroll: int = 1
    rate: float = 7e-4

    @property
    def optimiser(self) -> Any:
        # One flat vector takes far fewer kernels than a tree.
        return optax.flatten(optax.chain(optax.clip_by_global_norm(1.0), optax.adam(self.rate, eps=1e-5)))

    def start(self, observations: int, actions: int) -> Tree:
        def layers(seed: int, outputs: int, last_scale: float) -> Tree:
            shapes = list(pairwise([observations, *self.hidden, outputs]))
            scales, keys = [1.0] * len(self.hidden) + [last_scale], jax.random.split(jax.random.key(seed), len(shapes))
            return [
                (jax.random.normal(key, shape) * scale / math.sqrt(shape[0]), jnp.zeros(shape[1]))
                for key, shape, scale in zip(keys, shapes, scales, strict=True)
            ]

        networks = (layers(0, actions, 0.01), jnp.full(actions, -0.5)), layers(1, 1, 1.0)
        return networks, tuple(map(self.optimiser.init, networks))

    def forward(self, layers: Tree, inputs: Tree) -> Tree:
        inputs = inputs.astype(self.dtype)
        for weight, bias in layers[:-1]:
            inputs = jnp.tanh(inputs @ weight.astype(self.dtype) + bias.astype(self.dtype))
        return (inputs @ layers[-1][0].astype(self.dtype)).astype(jnp.float32) + layers[-1][1]

    def log_prob(self, actor: Tree, observations: Tree, actions: Tree) -> Tree:
        return jax.scipy.stats.norm.logpdf(actions, self.forward(actor[0], observations), jnp.exp(actor[1])).sum(-1)

    def loss(self, networks: Tree, minibatch: Tree) -> Tree:
        (actor, critic), (observations, actions, old, advantages, targets) = networks, minibatch
        ratio = jnp.exp(self.log_prob(actor, observations, actions) - old)
        surrogate = jnp.minimum(ratio * advantages, ratio.clip(1 - CLIP, 1 + CLIP) * advantages)
        return (0.5 * (self.forward(critic, observations)[:, 0] - targets) ** 2 - surrogate).mean()

    def fit(self, agent: Tree, batch: Tree, key: Tree) -> Tree:
        def update(agent: Tree, minibatch: Tree) -> Tree:
            networks, moments = agent
            steps, moments = zip(
                *map(self.optimiser.update, jax.grad(self.loss)(networks, minibatch), moments), strict=True
            )
            return (optax.apply_updates(networks, steps), moments), None

        def epoch(agent: Tree, key: Tree) -> Tree:
            order = jax.random.permutation(key, len(batch[0])).reshape(self.minibatches, -1)
            return jax.lax.scan(update, agent, jax.tree.map(lambda column: column[order], batch), unroll=self.unroll)

        return jax.lax.scan(epoch, agent, jax.random.split(key, self.epochs))[0]

    def iterate(self, env: Env, steps: int, carry: Tree) -> Tree:
        """It keeps no normalisers and resets an environment to its first state, both of which only save it time."""
        agent, first, states, elapsed, key = carry
        (actor, critic), (key, noise_key, shuffle_key) = agent[0], jax.random.split(key, 3)

        def act(carry: Tree, noise: Tree) -> Tree:
            states, elapsed = carry
            observations = jax.vmap(env.observe)(states)
            actions = self.forward(actor[0], observations) + jnp.exp(actor[1]) * noise
            states, rewards, terminated = jax.vmap(env.step)(states, actions.clip(-1, 1))
            ended = terminated | (elapsed + 1 >= env.time_limit)
            choose = jax.vmap(lambda ended, *pair: jax.tree.map(lambda a, b: jnp.where(ended, a, b), *pair))
            return (choose(ended, first, states), (elapsed + 1) * ~ended), (observations, actions, rewards, ended)

        def estimate(following: Tree, step: Tree) -> Tree:
            reward, ended, value, next_value = step
            advantage = reward - value + DISCOUNT * ~ended * (next_value + TRACE_DECAY * following)
            return advantage, advantage

        noise = jax.random.normal(noise_key, (steps, len(elapsed), env.actions))
        (states, elapsed), (observations, actions, rewards, ended) = jax.lax.scan(act, (states, elapsed), noise)
        values = self.forward(critic, jnp.concatenate([observations, jax.vmap(env.observe)(states)[None]]))[..., 0]
        history = (rewards, ended, values[:-1], values[1:])
        advantages = jax.lax.scan(estimate, jnp.zeros(len(elapsed)), history, reverse=True, unroll=8)[1]
        standardised = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        batch = (
            observations,
            actions,
            self.log_prob(actor, observations, actions),
            standardised,
            advantages + values[:-1],
        )
        batch = jax.tree.map(lambda column: column.reshape(-1, *column.shape[2:]), batch)
        return self.fit(agent, batch, shuffle_key), first, states, elapsed, key


def timed(function: Callable[[Tree], Tree], carry: Tree, seconds: float = 1.0) -> tuple[float, float]:
    """The median seconds of a call that feeds on the last, and the seconds to compile it and call it once."""
    function, start = jax.jit(function), time.perf_counter()
    carry = jax.block_until_ready(function(carry))
    start_up, durations = time.perf_counter() - start, list[float]()
    while sum(durations) < seconds or len(durations) < 3:
        start = time.perf_counter()
        carry = jax.block_until_ready(function(carry))
        durations.append(time.perf_counter() - start)
    return statistics.median(durations), start_up


def update_seconds(ppo: Ppo, observations: int, actions: int, minibatch: int) -> tuple[float, float]:
    agent, keys, size = (
        ppo.start(observations, actions),
        jax.random.split(jax.random.key(2), 5),
        minibatch * ppo.minibatches,
    )
    shapes = [(size, observations), (size, actions), (size,), (size,)]
    seen, taken, advantages, targets = map(jax.random.normal, keys, shapes)
    batch = (seen, taken, ppo.log_prob(agent[0][0], seen, taken), advantages, targets)
    seconds, start_up = timed(lambda carry: (ppo.fit(*carry), *carry[1:]), (agent, batch, keys[4]))
    return seconds / (ppo.epochs * ppo.minibatches), start_up


def loop_seconds(ppo: Ppo, env: Env, envs: int, steps: int) -> tuple[float, float]:
    """For one environment step."""
    first = jax.jit(jax.vmap(env.reset))(jax.random.split(jax.random.key(3), envs))
    agent = ppo.start(jax.vmap(env.observe)(first).shape[1], env.actions)
    carry = (agent, first, first, jnp.zeros(envs, int), jax.random.key(4))
    seconds, start_up = timed(lambda carry: ppo.iterate(env, steps, carry), carry)
    return seconds / (envs * steps), start_up
