"""Records MuJoCo's steps on whole model files, for `mujoco.rs` to check the engine against.

    python envs/physics/tests/make_fixtures.py           the random robots in fixtures/
    python envs/physics/tests/make_fixtures.py FOLDER    more of them, and Gymnasium's and dm_control's models

Set FDUAL_MORE_ROBOTS to that folder to test those too. A file's metadata names its model. Its tensor has a row for each
case: qpos, qvel and ctrl, then after three time steps what `outputs` lists. Every fourth random robot is varied.
"""

import importlib.util
import sys
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray
from random_robot import RandomRobot
from safetensors.numpy import save_file

SUBSTEPS = 3
GYMNASIUM = "ant half_cheetah hopper humanoid humanoidstandup inverted_double_pendulum inverted_pendulum"
INSTALLED = {
    "dm_control": ("suite", "cartpole cheetah walker hopper"),
    "gymnasium": ("envs/mujoco/assets", f"{GYMNASIUM} pusher_v5 reacher swimmer walker2d_v5"),
}


def outputs(data: Any) -> list[NDArray[np.float64]]:
    derived = [data.xpos, data.site_xpos, data.cinert, data.cvel, data.qfrc_actuator, data.cfrc_ext]
    return [data.qpos, data.qvel, *(values.ravel() for values in derived), data.qfrc_constraint]


def vary(model: Any, rng: np.random.Generator) -> NDArray[np.float64]:
    """Scales masses, friction and gains in place, and returns the factors."""
    factors = rng.uniform(0.6, 1.5, model.nbody + 1 + model.nu).astype(np.float32).astype(np.float64)
    mass, friction, gain = np.split(factors, [model.nbody, model.nbody + 1])
    model.body_mass *= mass
    model.body_inertia *= mass[:, None]
    for body in reversed(range(model.nbody)):
        model.body_subtreemass[body] = (
            model.body_mass[body] + model.body_subtreemass[1:][model.body_parentid[1:] == body].sum()
        )
    model.geom_friction *= friction
    model.actuator_gainprm *= gain[:, None]
    model.actuator_biasprm *= gain[:, None]
    return factors


def record(xml: Path, name_in_file: str, target: Path, cases: int, varied: bool) -> None:
    """Cases come from short falls under random controls."""
    rng, model = np.random.default_rng(0), mujoco.MjModel.from_xml_path(str(xml))
    model.opt.solver, model.opt.tolerance = mujoco.mjtSolver.mjSOL_NEWTON, 0
    factors = vary(model, rng) if varied else np.ones(model.nbody + 1 + model.nu)
    play, probe = mujoco.MjData(model), mujoco.MjData(model)
    rows = []
    for case in range(cases):
        if case % 10 == 0:
            mujoco.mj_resetData(model, play)
            play.qvel[:] = rng.normal(size=model.nv)
        play.ctrl[:] = rng.uniform(-1, 1, model.nu)
        mujoco.mj_step(model, play, nstep=round(0.15 / model.opt.timestep))
        inputs = [values.astype(np.float32) for values in (play.qpos, play.qvel, rng.uniform(-1.2, 1.2, model.nu))]
        mujoco.mj_resetData(model, probe)
        probe.qpos[:], probe.qvel[:], probe.ctrl[:] = inputs
        mujoco.mj_step(model, probe, nstep=SUBSTEPS)
        mujoco.mj_rnePostConstraint(model, probe)
        rows.append(np.concatenate([*inputs, *outputs(probe)]))
    tensors = {"cases": np.array(rows, dtype=np.float32), "factors": factors[None].astype(np.float32)}
    save_file(tensors, target, metadata={"model": name_in_file})


def main() -> None:
    more = len(sys.argv) > 1
    folder = Path(sys.argv[1]) if more else Path(__file__).parent / "fixtures"
    folder.mkdir(parents=True, exist_ok=True)
    for seed in range(100, 160) if more else range(12):
        xml = folder / f"random{seed}.xml"
        xml.write_text(RandomRobot(seed).xml())
        record(xml, xml.name, xml.with_suffix(".safetensors"), 200 if more else 40, varied=seed % 4 == 3)
    for package, (subfolder, names) in INSTALLED.items() if more else []:
        spec = importlib.util.find_spec(package)
        assert spec is not None and spec.origin is not None, f"{package} is not installed"
        for name in names.split():
            xml = Path(spec.origin).parent / subfolder / f"{name}.xml"
            record(xml, str(xml), folder / f"{package}_{name}.safetensors", 200, varied=False)


if __name__ == "__main__":
    main()
