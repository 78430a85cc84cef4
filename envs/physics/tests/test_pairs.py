"""Each pair of shapes, from states of its own, against a converged MuJoCo in the float32 program that training runs."""

import itertools

import mujoco
import numpy as np
import pytest
from engine import case_of, converge, errors, mujoco_steps

RNG = np.random.default_rng(0)
STONE = RNG.normal(size=(30, 3))
STONE = 0.1 * STONE / np.linalg.norm(STONE, axis=1, keepdims=True)
ASSETS = f"""<asset><mesh name="stone" vertex="{" ".join(map(str, STONE.ravel()))}"/>
    <hfield name="hills" nrow="9" ncol="9" size="0.8 0.8 0.05 0.2"
    elevation="{" ".join(map(str, RNG.random(81)))}"/></asset>"""
SHAPES = {
    "sphere": 'size="0.1"',
    "capsule": 'size="0.05 0.12"',
    "ellipsoid": 'size="0.06 0.09 0.12"',
    "cylinder": 'size="0.08 0.1"',
    "box": 'size="0.07 0.09 0.11"',
    "mesh": 'mesh="stone"',
}
GROUNDS = {"plane": 'size="1 1 1"', "hfield": 'hfield="hills"'}
PAIRS = [*itertools.product(GROUNDS, SHAPES), *itertools.combinations_with_replacement(SHAPES, 2)]


def scene(folder, first, second, options=""):
    def geom(kind):
        return f'<geom type="{kind}" {(SHAPES | GROUNDS)[kind]}/>'

    def body(kind):
        return geom(kind) if kind in GROUNDS else f"<body><freejoint/>{geom(kind)}</body>"

    path = folder / "pair.xml"
    path.write_text(f"<mujoco>{options}{ASSETS}<worldbody>{body(first)}{body(second)}</worldbody></mujoco>")
    return path, converge(mujoco.MjModel.from_xml_path(str(path)))


def touching(model, count):
    """The second geom is lowered up to 2 mm into the first. In every third case both are nearly upright."""
    rng, data, cases = np.random.default_rng(1), mujoco.MjData(model), []
    while len(cases) < count:
        poses = data.qpos.reshape(-1, 7)
        poses[:, 3:] = rng.normal(size=(len(poses), 4))
        poses[:, 3] += 100 * (len(cases) % 3 == 0)
        poses[:, 3:] /= np.linalg.norm(poses[:, 3:], axis=1, keepdims=True)
        poses[-1, :2] = rng.uniform(-1, 1, 2) * (0.5 if len(poses) == 1 else 0.04)
        for height in np.arange(0.4, 0, -0.002):
            poses[-1, 2] = height
            mujoco.mj_kinematics(model, data)
            mujoco.mj_collision(model, data)
            if data.ncon:
                data.qvel = 0.3 * rng.normal(size=model.nv)
                cases.append(case_of(data))
                break
    return cases


@pytest.mark.parametrize("first, second", PAIRS)
def test_a_pair_steps_as_in_mujoco(engine, tmp_path, first, second):
    path, model = scene(tmp_path, first, second)
    cases = touching(model, 300)
    worst = errors(engine.ask(path, cases, compiled=True)["steps"], mujoco_steps(model, cases)).max(axis=1)
    median, p99 = np.quantile(worst, [0.5, 0.99])
    print(f"{first} {second}: median {median:.0e}, p99 {p99:.0e}, {np.mean(worst > 1e-2):.1%} past 1e-2")
    if {first, second} & {"mesh", "hfield"}:
        assert median <= 1e-3 and np.quantile(worst, 0.9) <= 1e-2
    else:
        assert median <= 1e-4 and p99 <= 1e-2


@pytest.mark.parametrize("ground", ["plane", "hfield", "box", "mesh"])
def test_a_dropped_mesh_comes_to_the_same_rest(engine, tmp_path, ground):
    corners = " ".join(f"{x} {y} {z}" for x in (-1, 1) for y in (-1, 1) for z in (-1, 0))
    ground_geom = {
        "plane": '<geom type="plane" size="1 1 1"/>',
        "hfield": '<geom type="hfield" hfield="hills"/>',
        "box": '<geom type="box" size="1 1 0.5" pos="0 0 -0.5"/>',
        "mesh": '<geom type="mesh" mesh="slab"/>',
    }[ground]
    path = tmp_path / "drop.xml"
    path.write_text(f"""<mujoco>{ASSETS}<asset><mesh name="slab" vertex="{corners}"/>
        <mesh name="wedge" vertex="-.1 -.08 0 .1 -.08 0 .12 .08 0 -.1 .1 0 0 .14 0 -.05 0 .05 .05 0 .06"/></asset>
        <worldbody>{ground_geom}<body pos="0.03 0.05 0.1" euler="5 8 0"><freejoint/>
        <geom type="mesh" mesh="wedge"/></body></worldbody></mujoco>""")
    model = converge(mujoco.MjModel.from_xml_path(str(path)))
    cases = [case_of(mujoco.MjData(model))]
    ours, theirs = engine.ask(path, cases, 1000, compiled=True)["steps"][0], mujoco_steps(model, cases, 1000)[0]
    assert np.abs(theirs[7:]).max() < 1e-2
    assert ours[:7] == pytest.approx(theirs[:7], abs=2e-3)


@pytest.mark.parametrize("compiled", [False, True])
def test_a_step_with_too_few_slots_has_no_result(engine, tmp_path, compiled):
    path, model = scene(tmp_path, "box", "box")
    data = mujoco.MjData(model)
    data.qpos[7:10] = 0.01, 0.01, 0.219
    cases = [case_of(data)]
    too_few, enough = (engine.ask(path, cases, compiled=compiled, contact_slots=slots)["steps"] for slots in (3, 4))
    assert too_few[0][model.nq :] == pytest.approx([2.0**100] * model.nv)
    assert errors(enough, mujoco_steps(model, cases)).max() < 1e-4
