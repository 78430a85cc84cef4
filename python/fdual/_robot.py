"""A robot from an MJCF file, to reset and step inside a task."""

import os
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from types import SimpleNamespace
from typing import Any, NamedTuple, NoReturn

import gymnasium
import numpy as np
from numpy.typing import NDArray

from . import _native
from ._config import task_options
from ._recording import TaskError, array_of, elements, from_natives, to_native

STATE = ("qpos", "qvel", "act", "mocap_pos", "mocap_quat")
ROW_LENGTHS = {"jnt_range": 2, "actuator_ctrlrange": 2, "mocap_pos0": 3, "mocap_quat0": 4}
OUT_OF_SLOTS = 2.0**100
"""What the engine gives for every velocity after a step with more contacts than slots."""

VARIED = ("mass_scale", "com_shift", "friction_scale", "damping", "armature", "gain_scale")

VIEWS = {
    "body": "xpos xquat xmat xipos cinert cvel cfrc_ext subtree_com subtree_linvel subtree_angmom",
    "site": "site_xpos site_xmat",
    "geom": "geom_xpos geom_xmat geom_touching geom_force",
    "actuator": "ctrl actuator_length actuator_velocity actuator_force",
}
"""The fields that have a row for each thing of a kind. Its view has them without the kind's name in front."""

NUDGE: ContextVar[Callable[[Any], Any] | None] = ContextVar("nudge", default=None)
"""While `fdual.check` looks how far rounding could move a value, this changes the fields of each data that is made."""


class Joint(NamedTuple):
    """Where a joint has its values in `qpos` and in `qvel`."""

    qpos: slice
    qvel: slice


class Data:
    """A robot's state and all that follows from it, under the names of MuJoCo's `MjData`. It cannot be changed."""

    robot: "Robot"
    _fields: dict[str, Any]

    def __init__(self, robot: "Robot", fields: dict[str, Any]) -> None:
        for array in fields.values():
            if isinstance(array, np.ndarray):
                array.flags.writeable = False
        vars(self).update(robot=robot, _fields=fields)

    def __getattr__(self, name: str) -> Any:
        fields = vars(self).get("_fields", {})
        if name in fields:
            return fields[name]
        known = ", ".join(name for name in fields if name.isidentifier())
        raise AttributeError(f"a robot's data has no `{name}`; it has {known} and sensordata")

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise TaskError("a robot's data cannot be changed; robot.forward(data, qpos=..., qvel=...) gives new data")

    def __deepcopy__(self, _: object) -> "Data":
        return self

    def __repr__(self) -> str:
        return f"Data(qpos={self.qpos}, qvel={self.qvel})"

    def _view(self, kind: str, name: str) -> SimpleNamespace:
        row = self.robot._engine.find(kind, name)
        # MuJoCo gives an actuator's values as arrays of one.
        index = slice(row, row + 1) if kind == "actuator" else row
        fields = {field.removeprefix(f"{kind}_"): self._fields[field][index] for field in VIEWS[kind].split()}
        return SimpleNamespace(id=row, **fields)

    def body(self, name: str) -> SimpleNamespace:
        return self._view("body", name)

    def site(self, name: str) -> SimpleNamespace:
        return self._view("site", name)

    def geom(self, name: str) -> SimpleNamespace:
        """Besides its pose, `touching` tells whether it has a contact, and `force` is that of its contacts on it."""
        return self._view("geom", name)

    def actuator(self, name: str) -> SimpleNamespace:
        return self._view("actuator", name)

    def joint(self, name: str) -> SimpleNamespace:
        joint = self.robot.joint(name)
        of_dofs = {
            field: self._fields[field][joint.qvel] for field in ("qvel", "qacc", "qfrc_actuator", "qfrc_constraint")
        }
        return SimpleNamespace(qpos=self.qpos[joint.qpos], **of_dofs)

    def sensor(self, name: str) -> SimpleNamespace:
        index = self.robot._engine.find("sensor", name)
        return SimpleNamespace(id=index, data=self._fields[f"sensor({index})"])

    @property
    def sensordata(self) -> Any:
        faults = self.robot._engine.sensor_faults()
        if fault := next(filter(None, faults), None):
            raise TaskError(f"`sensordata` has a sensor that cannot be read, so read the others by name: {fault}")
        return np.concatenate([np.zeros(0), *(self._fields[f"sensor({index})"] for index in range(len(faults)))])


class Robot:
    """A robot of an MJCF file. It computes in float64 on plain values, and is recorded on recorded ones.

    Args:
        keyframe: The name of the file's keyframe that gives `qpos0`, `qvel0`, `act0`, `mocap_pos0` and `mocap_quat0`.
            By default they are the pose as described, at rest.
        frame_skip: How many time steps of the physics one `step` takes.
        contact_slots: The most contacts with what stands still, and the most between moving geoms. With 0, the geoms
            decide.
    """

    qpos0: NDArray[np.float64]
    qvel0: NDArray[np.float64]
    act0: NDArray[np.float64]
    mocap_pos0: NDArray[np.float64]
    mocap_quat0: NDArray[np.float64]
    body_mass: NDArray[np.float64]
    dof_damping: NDArray[np.float64]
    dof_armature: NDArray[np.float64]
    jnt_range: NDArray[np.float64]
    """Each joint's two limits, which are infinite where it has none."""
    actuator_ctrlrange: NDArray[np.float64]

    def __init__(
        self, xml_file: str | os.PathLike[str], keyframe: str | None = None, frame_skip: int = 1, contact_slots: int = 0
    ) -> None:
        self._options = task_options(
            {"xml_file": xml_file, "keyframe": keyframe, "frame_skip": frame_skip, "contact_slots": contact_slots}
        )
        self._adopt(_native.Robot(self._options))

    def _adopt(self, engine: _native.Robot) -> None:
        self._engine = engine
        for name, values in engine.constants():
            array = np.array(values).reshape((-1, ROW_LENGTHS[name]) if name in ROW_LENGTHS else -1)
            array.flags.writeable = False
            setattr(self, name, array)
        self.dt = engine.seconds()
        """The seconds of one `step`."""
        self.nq = len(self.qpos0)
        self.nv = len(self.qvel0)
        self.nu = len(self.actuator_ctrlrange)
        self.nbody = len(self.body_mass)
        self.action_space = gymnasium.spaces.Box(*self.actuator_ctrlrange.T.astype(np.float32))
        """The ranges of the actuators' controls."""

    def __getstate__(self) -> str:
        return self._options

    def __setstate__(self, options: str) -> None:
        self._options = options
        self._adopt(_native.Robot(options))

    def __deepcopy__(self, _: object) -> "Robot":
        return self

    def joint(self, name: str) -> Joint:
        return Joint(*(slice(*ends) for ends in self._engine.joint(name)))

    def reset(
        self,
        qpos: Any = None,
        qvel: Any = None,
        *,
        mass_scale: Any = None,
        com_shift: Any = None,
        friction_scale: Any = None,
        damping: Any = None,
        armature: Any = None,
        gain_scale: Any = None,
    ) -> Data:
        """The data of a state, by default of `qpos0` and `qvel0`, with the model changed for the episode.

        Each change is one value for all, an array, or a dict by the names of bodies, joints or actuators.

        Args:
            mass_scale: The factor on each body's mass and inertia.
            com_shift: How far each body's centre of mass is moved, in the body's frame.
            friction_scale: One factor on all contact friction.
            damping: Each degree of freedom's damping, in place of `dof_damping`.
            armature: Each degree of freedom's armature, in place of `dof_armature`.
            gain_scale: The factor on each actuator's force.
        """
        changes = {
            "mass_scale": self._rows("mass_scale", mass_scale, "body", np.ones(self.nbody)),
            "com_shift": self._rows("com_shift", com_shift, "body", np.zeros((self.nbody, 3))),
            "friction_scale": self._rows("friction_scale", friction_scale, "contact", np.ones(1)),
            "damping": self._rows("damping", damping, "joint", self.dof_damping),
            "armature": self._rows("armature", armature, "joint", self.dof_armature),
            "gain_scale": self._rows("gain_scale", gain_scale, "actuator", np.ones(self.nu)),
        }
        start = {name: getattr(self, f"{name}0") for name in STATE} | {"ctrl": np.zeros(self.nu)}
        given = {name: value for name, value in changes.items() if value is not None}
        return self.forward(Data(self, start | given), qpos=qpos, qvel=qvel)

    def forward(
        self,
        data: Data,
        qpos: Any = None,
        qvel: Any = None,
        ctrl: Any = None,
        *,
        act: Any = None,
        mocap_pos: Any = None,
        mocap_quat: Any = None,
    ) -> Data:
        """The data with all that follows from its state, or from another, brought up to date as by `mj_forward`."""
        state = dict(zip(STATE, (qpos, qvel, act, mocap_pos, mocap_quat), strict=True))
        return self._simulate(data, state | {"ctrl": ctrl}, {}, steps=False)

    def step(self, data: Data, ctrl: Any = None, xfrc_applied: Any = None, qfrc_applied: Any = None) -> Data:
        """The data after `frame_skip` calls of `mj_step`. As there, all but the state lags by one time step.

        Args:
            ctrl: Each actuator's control. By default it stays as it was.
            xfrc_applied: A force and then a torque on each body, at its centre of mass and in the world's axes, as an
                array or a dict by name. It lasts for this step.
            qfrc_applied: A force on each degree of freedom, likewise.
        """
        applied = {
            "xfrc_applied": self._rows("xfrc_applied", xfrc_applied, "body", np.zeros((self.nbody, 6))),
            "qfrc_applied": self._rows("qfrc_applied", qfrc_applied, "joint", np.zeros(self.nv)),
        }
        return self._simulate(data, {"ctrl": ctrl}, applied, steps=True)

    def _rows(self, name: str, given: Any, kind: str, default: NDArray[np.float64]) -> Any:
        """An array in the shape of `default`, from one that broadcasts to it or from some of its rows by name."""
        if given is None:
            return None
        array = array_of(default)
        for key, value in given.items() if isinstance(given, Mapping) else [(..., given)]:
            rows = key if key is ... else self.joint(key).qvel if kind == "joint" else self._engine.find(kind, key)
            shape = np.shape(default[rows])
            if np.shape(array_of(value)) not in (shape, shape[1:], ()):
                raise TaskError(f"`{name}` needs values of the shape {shape}, but got {np.shape(array_of(value))}")
            array[rows] = value
        return array

    def _simulate(self, data: Data, changed: dict[str, Any], applied: dict[str, Any], steps: bool) -> Data:
        if not isinstance(data, Data) or data.robot is not self:
            raise TaskError("this takes the data that this same robot has given, in `reset`, `step` or `forward`")
        given: dict[str, Any] = {name: data._fields.get(name) for name in (*STATE, "ctrl", *VARIED)}
        for name, value in changed.items():
            if value is not None and np.shape(array_of(value)) != given[name].shape:
                raise TaskError(
                    f"`{name}` must have the shape {given[name].shape}, but has {np.shape(array_of(value))}"
                )
            given[name] = given[name] if value is None else value
        given |= {"xfrc_applied": None, "qfrc_applied": None, **applied}
        flat = {name: [] if value is None else to_native(elements(value)) for name, value in given.items()}

        arrays, sensors = self._engine.simulate(flat, steps)
        fields = {name: from_natives(values, shape, name == "geom_touching") for name, shape, values in arrays}
        if fields["qvel"].dtype == np.float64 and OUT_OF_SLOTS in fields["qvel"]:
            raise TaskError("the robot has more contacts than slots; `fdual.Robot(contact_slots=...)` gives it more")
        kept = [name for name in ("ctrl", *VARIED) if given[name] is not None]
        fields |= {name: from_natives(flat[name], np.shape(array_of(given[name]))) for name in kept}
        fields |= {f"sensor({index})": from_natives(values, [len(values)]) for index, values in enumerate(sensors)}
        nudge = NUDGE.get()
        return Data(self, nudge(fields) if nudge else fields)
