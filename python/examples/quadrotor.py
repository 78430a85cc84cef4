"""A quadrotor that flies to the origin from a random start, and hovers there.

train python/examples/quadrotor.py
"""

from typing import Any

import gymnasium
import numpy as np

import fdual

GRAVITY = 9.81
ROTORS = 0.12 * np.array([[1, 1, 0], [-1, 1, 0], [-1, -1, 0], [1, -1, 0]])
# The torque about each of the body's axes that a newton of each rotor's thrust gives.
TORQUES = np.array([ROTORS[:, 1], -ROTORS[:, 0], 0.02 * np.array([1, -1, 1, -1])])
INERTIA = np.array([0.01, 0.01, 0.018])


def rotation_of(quaternion: Any) -> Any:
    w, x, y, z = quaternion
    skew = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.eye(3) + 2 * w * skew + 2 * skew @ skew


class Quadrotor(fdual.Task):
    action_space = gymnasium.spaces.Box(-1, 1, (4,))
    max_episode_steps = 250
    dt: float = 0.02

    def __init__(self, mass: float = 1.0, gusts: float = 0.5) -> None:
        self.mass = mass
        self.gusts = gusts

    def reset(self, random: Any) -> Any:
        attitude = np.concatenate([np.ones(1), random.normal(0, 0.15, 3)])
        return {
            "position": random.uniform(-1, 1, 3),
            "velocity": random.normal(0, 0.5, 3),
            "attitude": attitude / np.linalg.norm(attitude),
            "spin": random.normal(0, 0.5, 3),
        }

    def observe(self, state: Any) -> Any:
        to_body = rotation_of(state["attitude"]).T
        return np.concatenate([to_body @ state["position"], to_body @ state["velocity"], to_body[:, 2], state["spin"]])

    def step(self, state: Any, action: Any, random: Any) -> tuple[Any, Any, Any]:
        thrusts = self.mass * GRAVITY / 4 * (1 + action)
        force = rotation_of(state["attitude"])[:, 2] * thrusts.sum() + random.normal(0, self.gusts, 3)
        velocity = state["velocity"] + self.dt * (force / self.mass - np.array([0, 0, GRAVITY]))
        position = state["position"] + self.dt * velocity

        torque = TORQUES @ thrusts - np.cross(state["spin"], INERTIA * state["spin"])
        spin = state["spin"] + self.dt * torque / INERTIA
        w, axis = state["attitude"][0], state["attitude"][1:]
        turning = np.append(-axis @ spin, w * spin + np.cross(axis, spin)) / 2
        attitude = state["attitude"] + self.dt * turning
        attitude = attitude / np.linalg.norm(attitude)

        distance = np.linalg.norm(position)
        following = {"position": position, "velocity": velocity, "attitude": attitude, "spin": spin}
        reward = {"alive": 0.5, "near": 0.5 * np.exp(-2 * distance), "spin": -0.02 * np.linalg.norm(spin)}
        return following, reward, distance > 3

    def draw(self, state: Any) -> list[fdual.Solid]:
        tips = state["position"] + ROTORS @ rotation_of(state["attitude"]).T
        arms = [fdual.Solid.capsule(tips[index], tips[index + 2], 0.02, part=1) for index in range(2)]
        return [*arms, fdual.Solid.sphere([0, 0, 0], 0.04), fdual.Solid.floor(-1.5)]
