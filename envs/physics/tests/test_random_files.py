"""Seeded random files mean what they mean in MuJoCo, or are refused.

FILES sets how many files are tried, and FIRST_SEED where they start.
"""

import os
from collections import Counter

import mujoco
import numpy as np
from engine import Engine, case_of, converge, errors, mujoco_steps, set_case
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


def cases_of(model):
    """States of a short fall."""
    rng, data, probe = np.random.default_rng(0), mujoco.MjData(model), mujoco.MjData(model)
    data.qvel = 2 * rng.normal(size=model.nv)
    cases = []
    for _ in range(12):
        mujoco.mj_step(model, data, nstep=16)
        data.ctrl = rng.uniform(-2, 2, model.nu)
        set_case(model, probe, case_of(data))
        mujoco.mj_step(model, probe)
        # A constraint on a body whose centre cannot move has no compliance, and MuJoCo's step is then rounding noise.
        if (probe.efc_R < 1e-12).any():
            break
        cases.append(case_of(data))
    return cases


def verdict(path, ask):
    try:
        model = mujoco.MjModel.from_xml_path(str(path))
    except ValueError as error:
        if "error" in ask(path, []):
            return "both refuse", ""
        # MuJoCo lets a `general` have both, with `inheritrange` winning, but no `position` inherit both.
        is_inherited_pair = "ctrlrange and inheritrange" in str(error)
        return "read as a general" if is_inherited_pair else "only MuJoCo refuses", str(error)
    cases = cases_of(converge(model))
    answer = ask(path, cases)
    if "error" in answer:
        return "refused", answer["error"]
    for name, values in fields_of(model).items():
        if errors(answer["fields"][name], values).max(initial=0) > FIELD_TOLERANCE:
            return "different", f"{name} is {answer['fields'][name]}, and in MuJoCo {values.tolist()}"
    if not cases:
        return "same fields", ""
    worst = errors(answer["steps"], mujoco_steps(model, cases)).max(axis=1)
    if worst.max() > STEP_TOLERANCE or np.median(worst) > MEDIAN_STEP_TOLERANCE:
        return "different", f"a step is off by {np.median(worst):.1e} at the median, and {worst.max():.1e} at worst"
    return "same", ""


def test_no_file_differs_silently(tmp_path):
    first, count = int(os.environ.get("FIRST_SEED", 0)), int(os.environ.get("FILES", 300))
    counts, faults = Counter(), []
    with Engine() as engine:
        for seed in range(first, first + count):
            path = tmp_path / f"{seed}.xml"
            path.write_text(RandomFile(seed).xml())
            word, detail = verdict(path, engine.ask)
            counts[word] += 1
            if word in ("different", "only MuJoCo refuses"):
                faults.append(f"{path}: {word}: {' '.join(detail.split())}")
    print(dict(counts), *faults, sep="\n")
    assert not faults
    assert counts["same"] > count / 2
