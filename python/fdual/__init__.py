"""Train continuous-control policies with the f-dual actor-critic or PPO.

>>> run = fdual.train("Hopper-v5", steps="1M")
>>> action, _ = run.policy.predict(observation, deterministic=True)

Importing this registers the native tasks with Gymnasium, as `fdual/Hopper-v5` and so on.
"""

from ._envs import NativeEnv, NativeVectorEnv, make, make_vec, register
from ._policy import Policy, load
from ._runs import Run, evaluate, resume, train
from ._solvers import DualSolution, EpisodicReps, FiniteMDP, PolicyValue, RepsStep, solve_dual

__all__ = [
    "DualSolution",
    "EpisodicReps",
    "FiniteMDP",
    "NativeEnv",
    "NativeVectorEnv",
    "Policy",
    "PolicyValue",
    "RepsStep",
    "Run",
    "evaluate",
    "load",
    "make",
    "make_vec",
    "resume",
    "solve_dual",
    "train",
]

register()
