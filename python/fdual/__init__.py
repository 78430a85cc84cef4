"""Train continuous-control policies with the f-dual actor-critic or PPO.

>>> run = fdual.train("Hopper-v5", steps="1M")
>>> action, _ = run.policy.predict(observation, deterministic=True)

Importing this registers the native tasks with Gymnasium, as `fdual/Hopper-v5` and so on.
"""

from ._built_in import BuiltInTask
from ._check import check
from ._compare import Comparison, compare
from ._divergence import Divergence
from ._envs import NativeEnv, NativeVectorEnv, make, make_vec, register
from ._policy import Policy, load
from ._recording import TaskError
from ._robot import Data, Robot
from ._runs import Run, evaluate, resume, train
from ._solids import Solid
from ._solvers import DualSolution, EpisodicReps, FiniteMDP, PolicyValue, RepsStep, solve_dual
from ._task import Task, metric

__all__ = [
    "BuiltInTask",
    "Comparison",
    "Data",
    "Divergence",
    "DualSolution",
    "EpisodicReps",
    "FiniteMDP",
    "NativeEnv",
    "NativeVectorEnv",
    "Policy",
    "PolicyValue",
    "RepsStep",
    "Robot",
    "Run",
    "Solid",
    "Task",
    "TaskError",
    "check",
    "compare",
    "evaluate",
    "load",
    "make",
    "make_vec",
    "metric",
    "resume",
    "solve_dual",
    "train",
]

register()
