"""Asks the engine, through its `inspect` example, and MuJoCo for the same steps. INSPECT names the built example."""

import json
import os
import subprocess

import mujoco
import numpy as np

INPUTS = ("qpos", "qvel", "act", "mocap_pos", "mocap_quat", "ctrl")


class Engine:
    def __enter__(self):
        mujoco.set_mju_user_warning(lambda text: None)
        self.process = subprocess.Popen(os.environ["INSPECT"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        return self

    def __exit__(self, *error):
        self.process.__exit__(*error)

    def ask(self, path, cases, substeps=1, **options):
        request = {"path": str(path), "cases": [list(case) for case in cases], "substeps": substeps, **options}
        print(json.dumps(request), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())


def converge(model):
    """Makes MuJoCo solve its constraints and its searches for contacts to the end."""
    model.opt.solver, model.opt.tolerance, model.opt.iterations = mujoco.mjtSolver.mjSOL_NEWTON, 0, 100
    model.opt.ls_iterations, model.opt.ls_tolerance = 50, 1e-4
    model.opt.ccd_tolerance, model.opt.ccd_iterations = 1e-10, 200
    return model


def case_of(data):
    """A state and its controls, rounded to float32."""
    return np.concatenate([getattr(data, name).ravel() for name in INPUTS]).astype(np.float32).astype(float)


def set_case(model, data, case):
    mujoco.mj_resetData(model, data)
    for name in INPUTS:
        field = getattr(data, name)
        field.flat, case = case[: field.size], case[field.size :]


def mujoco_steps(model, cases, substeps=1):
    data, steps = mujoco.MjData(model), []
    for case in cases:
        set_case(model, data, case)
        mujoco.mj_step(model, data, nstep=substeps)
        steps.append(np.concatenate([data.qpos, data.qvel, data.act]))
    return np.array(steps)


def errors(ours, theirs):
    """Relative where a value is above 1. Infinite values come from JSON as NaN."""
    theirs = np.nan_to_num(np.asarray(theirs, float), posinf=1e9, neginf=1e9)
    ours = np.nan_to_num(np.array(ours, float), nan=1e9).reshape(theirs.shape)
    return np.abs(ours - theirs) / (1 + np.abs(theirs))


def median_and_p99(ours, theirs):
    """Of the worst component of each case."""
    return np.quantile(errors(ours, theirs).max(axis=1), [0.5, 0.99])
