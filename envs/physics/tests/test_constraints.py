"""Each kind of constraint, tendon and actuator on one small robot, against a converged MuJoCo."""

import mujoco
import pytest
from engine import converge, median_and_p99, mujoco_steps
from scenes import play

ROBOT = """<mujoco><option integrator="{integrator}"/><default><joint armature="0.02" damping="0.1"/></default>
    <worldbody><geom name="floor" type="plane" size="1 1 1"/>
    <body name="target" mocap="true" pos="0.3 0.1 0.2" euler="0 20 0"><site name="mark"/>
        <geom name="post" type="capsule" size="0.15 0.3" contype="0" conaffinity="0"/></body>
    <body name="trunk" pos="0 0 0.12"><freejoint/><geom name="trunk" type="box" size="0.15 0.1 0.1"/>
        <site name="centre"/>
        <body name="arm" pos="0.2 0 0" {arm}><joint name="shoulder" axis="0 1 0" {shoulder}/>
            <geom type="capsule" fromto="0 0 0 0.2 0 0" size="0.03"/>
            <body name="hand" pos="0.2 0 0"><joint name="wrist" axis="0 0 1" ref="5"/>
                <geom name="hand" size="0.05" pos="0.1 0 0"/>
                <site name="tip" pos="0.1 0 0" euler="10 0 30"/></body></body>
        <body name="tail" pos="-0.25 0 0"><joint name="tail" type="slide" axis="1 0 0"/><geom size="0.05"/></body>
    </body></worldbody>
    <actuator><motor joint="shoulder" gear="3"/><motor joint="tail" gear="3"/></actuator>{sections}</mujoco>"""


def tendon(attributes=""):
    terms = '<joint joint="shoulder" coef="0.5"/><joint joint="wrist" coef="-0.8"/>'
    return f'<tendon><fixed name="cable" {attributes}>{terms}</fixed></tendon>'


def elliptic(condim):
    return f"""<option cone="elliptic" impratio="10"/><contact><pair geom1="floor" geom2="trunk" condim="{condim}"
        friction="0.9 0.5 0.05 0.02 0.01" solreffriction="0.05 1"/></contact>"""


FEATURES = {
    "joint equality": '<equality><joint joint1="wrist" joint2="shoulder" polycoef="0.1 0.5 0.3"/></equality>',
    "tendon equality": tendon() + '<equality><tendon tendon1="cable" polycoef="0.1"/></equality>',
    "connect": '<equality><connect body1="hand" body2="tail" anchor="0.05 0 0.1"/></equality>',
    "connect by sites": '<equality><connect site1="tip" site2="mark"/></equality>',
    "weld": '<equality><weld body1="hand" anchor="0.1 0 0.1" torquescale="0.5"/></equality>',
    "weld to a mocap body": '<equality><weld body1="target" body2="hand" relpose="0.1 0 0 1 0 0.2 0"/></equality>',
    "contact with a mocap body": '<contact><pair geom1="post" geom2="hand"/></contact>',
    "tendon spring": tendon('stiffness="20" damping="1" springlength="0.02 0.1"'),
    "tendon limit": tendon('range="-0.1 0.05" margin="0.01"'),
    "tendon friction": tendon('frictionloss="0.5"'),
    "tendon servo": tendon() + '<actuator><position tendon="cable" kp="10" dampratio="0.7"/></actuator>',
    "site thruster": '<actuator><motor site="tip" gear="1 2 3 0.1 0.2 0.3"/></actuator>',
    "site servo": '<actuator><position site="tip" refsite="centre" gear="0 1 1 0 0 0" kp="30" kv="2"/></actuator>',
    "filter": '<actuator><general joint="wrist" dyntype="filter" dynprm="0.03" actearly="true"/></actuator>',
    "exact filter": '<actuator><position joint="wrist" kp="5" timeconst="0.02"/></actuator>',
    "integrator": '<actuator><general joint="wrist" dyntype="integrator" '
    'gainprm="20" actrange="-0.03 0.02"/></actuator>',
    "pair": '<contact><pair geom1="trunk" geom2="floor" condim="6" '
    'friction="0.3 0.9 0.1 0.02 0.01" margin="0.01"/></contact>',
    **{f"elliptic cone {condim}": elliptic(condim) for condim in (3, 4, 6)},
}
PARTS = {name: {"sections": text} for name, text in FEATURES.items()} | {
    "gravcomp": {"arm": 'gravcomp="1.5"'},
    "gravcomp by actuators": {"arm": 'gravcomp="3"', "shoulder": 'actuatorgravcomp="true" actuatorfrcrange="-1 1"'},
}


@pytest.mark.parametrize("integrator", ["Euler", "implicitfast", "RK4"])
@pytest.mark.parametrize("feature", PARTS)
def test_a_feature_steps_as_in_mujoco(engine, tmp_path, feature, integrator):
    path = tmp_path / "robot.xml"
    path.write_text(ROBOT.format(integrator=integrator, **{"arm": "", "shoulder": "", "sections": ""} | PARTS[feature]))
    model = mujoco.MjModel.from_xml_path(str(path))
    cases = play(converge(model), 128)
    theirs = mujoco_steps(model, cases, 2)
    median, p99 = median_and_p99(engine.ask(path, cases, 2)["steps"], theirs)
    assert median <= 1e-6 and p99 <= 1e-5
    median, p99 = median_and_p99(engine.ask(path, cases, 2, compiled=True)["steps"], theirs)
    assert median <= 1e-4 and p99 <= 1e-2
