"""Seeded random files mean what they mean in MuJoCo, or are refused.

INSPECT names the built `inspect` example. FILES sets how many files are tried, and FIRST_SEED where they start.
"""

import json
import os
import subprocess
from collections import Counter

import mujoco
import numpy as np
from random_file import RandomFile

# MuJoCo finds principal axes to about 1e-6 radians.
FIELD_TOLERANCE = 1e-5
STEP_TOLERANCE = 1e-3
MEDIAN_STEP_TOLERANCE = 2e-5


def fields_of(model):
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    flags = model.opt.disableflags

    def is_on(*names):
        return not any(flags & getattr(mujoco.mjtDisableBit, f"mjDSBL_{name}") for name in names)

    def bounds(ranges, is_set):
        return np.where(np.asarray(is_set, bool)[:, None], ranges, [-np.inf, np.inf])

    first_dofs = model.jnt_dofadr
    limited = model.jnt_limited.astype(bool)[:, None] & is_on("LIMIT", "CONSTRAINT")
    return {
        "qpos0": model.qpos0,
        "xpos": data.xpos,
        "site_xpos": data.site_xpos,
        "cinert": data.cinert,
        "jnt_range": model.jnt_range * limited,
        "jnt_stiffness": model.jnt_stiffness * is_on("SPRING"),
        "dof_damping": model.dof_damping[first_dofs] * is_on("DAMPER"),
        "dof_armature": model.dof_armature[first_dofs],
        "dof_frictionloss": model.dof_frictionloss[first_dofs] * is_on("FRICTIONLOSS", "CONSTRAINT"),
        "actuator_gear": model.actuator_gear * is_on("ACTUATION"),
        "actuator_gainprm": model.actuator_gainprm[:, 0],
        "actuator_biasprm": model.actuator_biasprm[:, :3] * (model.actuator_biastype != 0)[:, None],
        "actuator_ctrlrange": bounds(model.actuator_ctrlrange, model.actuator_ctrlrange.any(axis=1)),
        "actuator_forcerange": bounds(model.actuator_forcerange, model.actuator_forcelimited),
    }


def steps_of(model):
    """States of a short fall, and the state that follows each."""
    model.opt.solver, model.opt.tolerance = mujoco.mjtSolver.mjSOL_NEWTON, 0
    rng, data = np.random.default_rng(0), mujoco.MjData(model)
    data.qvel = 2 * rng.normal(size=model.nv)
    cases, results = [], []
    for _ in range(12):
        mujoco.mj_step(model, data, nstep=15)
        data.ctrl = rng.uniform(-2, 2, model.nu)
        case = {name: getattr(data, name).tolist() for name in ("qpos", "qvel", "ctrl")}
        mujoco.mj_step(model, data)
        # A contact of a body whose centre cannot move has no compliance, and MuJoCo's own step is then rounding noise.
        if (data.efc_R < 1e-12).any():
            break
        cases.append(case)
        results.append(np.concatenate([data.qpos, data.qvel]))
    return cases, np.array(results)


def errors(ours, theirs):
    """Infinite values come from JSON as NaN."""
    theirs = np.nan_to_num(np.asarray(theirs, float), posinf=1e9, neginf=1e9)
    ours = np.nan_to_num(np.array(ours, float), nan=1e9).reshape(theirs.shape)
    return np.abs(ours - theirs) / (1 + np.abs(theirs))


def verdict(path, ask):
    try:
        model = mujoco.MjModel.from_xml_path(str(path))
    except ValueError as error:
        if "error" in ask(path, []):
            return "both refuse", ""
        # MuJoCo lets a `general` have both, with `inheritrange` winning, but no `position` inherit both.
        is_inherited_pair = "ctrlrange and inheritrange" in str(error)
        return "read as a general" if is_inherited_pair else "only MuJoCo refuses", str(error)
    cases, results = steps_of(model)
    answer = ask(path, cases)
    if "error" in answer:
        return "refused", answer["error"]
    for name, values in fields_of(model).items():
        if errors(answer["fields"][name], values).max(initial=0) > FIELD_TOLERANCE:
            return "different", f"{name} is {answer['fields'][name]}, and in MuJoCo {values.tolist()}"
    if not cases:
        return "same fields", ""
    worst = errors(answer["steps"], results).max(axis=1)
    if worst.max() > STEP_TOLERANCE or np.median(worst) > MEDIAN_STEP_TOLERANCE:
        return "different", f"a step is off by {np.median(worst):.1e} at the median, and {worst.max():.1e} at worst"
    return "same", ""


def test_no_file_differs_silently(tmp_path):
    mujoco.set_mju_user_warning(lambda text: None)
    first, count = int(os.environ.get("FIRST_SEED", 0)), int(os.environ.get("FILES", 300))
    counts, faults = Counter(), []
    with subprocess.Popen(os.environ["INSPECT"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as engine:

        def ask(path, cases):
            print(json.dumps({"path": str(path), "cases": cases}), file=engine.stdin, flush=True)
            return json.loads(engine.stdout.readline())

        for seed in range(first, first + count):
            path = tmp_path / f"{seed}.xml"
            path.write_text(RandomFile(seed).xml())
            word, detail = verdict(path, ask)
            counts[word] += 1
            if word in ("different", "only MuJoCo refuses"):
                faults.append(f"{path}: {word}: {' '.join(detail.split())}")
    print(dict(counts), *faults, sep="\n")
    assert not faults
    assert counts["same"] > count / 2
