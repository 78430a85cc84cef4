"""`fdual.Robot` against MuJoCo, and as recorded against itself on plain values."""

import gymnasium.utils.env_checker
import mujoco
import numpy as np
import pytest

import fdual

FRAMES = ["framepos", "framequat", "framexaxis", "frameyaxis", "framezaxis", "framelinvel", "frameangvel"]
OBJECTS = [("site", "imu"), ("body", "shin"), ("xbody", "shin"), ("geom", "foot"), ("site", "post")]
SIDES = [
    'geom1="foot" geom2="floor"',
    'geom1="floor" geom2="foot"',
    'body1="ball"',
    'body2="ball"',
    'geom1="ball" body2="thigh"',
    'subtree1="trunk" subtree2="world"',
    'subtree1="thigh" body2="ball"',
    'site="sole"',
    'site="shell" geom2="floor"',
    "",
]
SUBTREES = [[1, 2, 3, 4, 5], [1], [2, 3, 4], [3, 4], [4], [5]]
ALL_DATA = 'data="found force torque dist pos normal tangent"'


def sensors():
    written = [
        f'<{kind} site="{site}"/>'
        for site in ("imu", "sole", "post")
        for kind in ("accelerometer", "gyro", "velocimeter", "magnetometer", "force", "torque")
    ]
    written += [f'<touch site="{site}"/>' for site in ("sole", "toe", "heel", "sleeve", "shell")]
    written += [f'<{kind} joint="knee"/>' for kind in ("jointpos", "jointvel", "jointactuatorfrc")]
    written += [f'<{kind} joint="hip"/>' for kind in ("ballquat", "ballangvel")]
    written += [f'<{kind} actuator="knee"/>' for kind in ("actuatorpos", "actuatorvel", "actuatorfrc")]
    written += [
        f'<subtree{kind} body="{body}"/>' for kind in ("com", "linvel", "angmom") for body in ("world", "thigh")
    ]
    for kind, name in OBJECTS:
        own = f'objtype="{kind}" objname="{name}"'
        written += [f"<{frame} {own}/>" for frame in [*FRAMES, "framelinacc", "frameangacc"]]
        written += [f'<{frame} {own} reftype="body" refname="ball"/>' for frame in FRAMES]
    for sides in SIDES:
        written += [f'<contact {sides} {ALL_DATA} num="2" reduce="{how}"/>' for how in ("mindist", "netforce")]
        written += [f'<contact {sides} data="found force" reduce="maxforce"/>', f'<contact {sides} num="3"/>']
    written += ['<gyro site="imu" cutoff="0.3"/>', '<touch site="sole" cutoff="2"/>']
    return "\n".join(
        line.replace(" ", f' name="{line.split()[0][1:]}{index}" ', 1) for index, line in enumerate(written)
    )


def scene(integrator, further_sensors=""):
    return f"""<mujoco>
<option integrator="{integrator}" timestep="0.004" tolerance="0" iterations="200" magnetic="0.1 0.2 -0.3"/>
<default><joint damping="0.2" armature="0.01"/></default>
<worldbody>
  <geom name="floor" type="plane" size="5 5 0.1"/>
  <body name="post" pos="2 0 1">
    <geom size="0.1" contype="0" conaffinity="0"/>
    <site name="post" euler="10 20 30"/>
  </body>
  <body name="trunk" pos="0 0 0.3">
    <freejoint/>
    <geom name="trunk" type="capsule" size="0.08 0.15" euler="0 80 10"/>
    <site name="imu" pos="0.05 0.02 0.03" euler="30 -20 50"/>
    <body name="thigh" pos="0.2 0 0" euler="0 20 0">
      <joint name="hip" type="ball"/>
      <geom name="thigh" type="capsule" fromto="0 0 0 0.05 0 -0.2" size="0.05"/>
      <site name="sleeve" type="capsule" fromto="0 0 0 0 0 -0.1" size="0.04"/>
      <body name="shin" pos="0.05 0 -0.2">
        <joint name="knee" axis="0 1 0.2" pos="0 0 0.02" ref="10" range="-60 60"/>
        <geom name="shin" type="capsule" fromto="0 0 0 0.1 0 -0.1" size="0.03"/>
        <geom name="foot" pos="0.1 0 -0.1" size="0.06" condim="6"/>
        <site name="sole" type="box" pos="0.1 0 -0.14" size="0.07 0.05 0.03"/>
        <site name="toe" type="cylinder" pos="0.14 0 -0.1" size="0.05 0.02" euler="0 70 0"/>
        <site name="heel" type="ellipsoid" pos="0.06 0 -0.1" size="0.03 0.06 0.05"/>
      </body>
    </body>
  </body>
  <body name="ball" pos="0.25 0.1 0.12">
    <freejoint/>
    <inertial pos="0.01 0 0.02" euler="10 0 40" mass="1" diaginertia="0.01 0.012 0.014"/>
    <geom name="ball" size="0.12" condim="4"/>
    <site name="shell" size="0.13"/>
  </body>
</worldbody>
<actuator>
  <position name="knee" joint="knee" kp="8" kv="0.3" gear="1.5" ctrlrange="-1 1" forcerange="-6 6"/>
  <motor name="hip" joint="hip" gear="1 2 0" ctrlrange="-1 1"/>
</actuator>
<keyframe><key name="low" qpos="0 0 0.25"/></keyframe>
<sensor>{sensors()}{further_sensors}</sensor>
</mujoco>"""


@pytest.fixture
def file_of(tmp_path):
    def write(*arguments):
        (tmp_path / "robot.xml").write_text(scene(*arguments))
        return str(tmp_path / "robot.xml")

    return write


def random_state(model, generator):
    data = mujoco.MjData(model)
    mujoco.mj_integratePos(
        model, data.qpos, generator.normal(0, 0.5, model.nv) * ([0.05] * 3 + [1] * 7 + [0.05] * 3 + [1] * 3), 1
    )
    data.qvel = generator.normal(0, 1, model.nv)
    data.ctrl = generator.uniform(-1, 1, model.nu)
    return data


def assert_close(ours, theirs, what):
    np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5, err_msg=what)


@pytest.mark.parametrize("integrator", ["Euler", "implicitfast", "RK4"])
def test_a_pushed_robots_fields_and_sensors_are_mujocos(file_of, integrator):
    model = mujoco.MjModel.from_xml_path(file_of(integrator))
    robot = fdual.Robot(file_of(integrator), frame_skip=2)
    generator = np.random.default_rng(1)
    has_read = np.zeros(model.nsensor, bool)
    for _ in range(60):
        theirs = random_state(model, generator)
        theirs.xfrc_applied[3] = generator.normal(0, 3, 6)
        theirs.qfrc_applied[9] = generator.normal()
        pushes = {"xfrc_applied": {"thigh": theirs.xfrc_applied[3]}, "qfrc_applied": {"knee": theirs.qfrc_applied[9]}}
        ours = robot.step(robot.reset(theirs.qpos, theirs.qvel), theirs.ctrl, **pushes)
        mujoco.mj_step(model, theirs, 2)
        for index in range(model.nsensor):
            name = model.sensor(index).name
            assert_close(ours.sensor(name).data, theirs.sensor(name).data, name)
            has_read[index] |= theirs.sensor(name).data.any()
        assert_close(ours.sensordata, theirs.sensordata, "sensordata")
        mujoco.mj_rnePostConstraint(model, theirs)
        mujoco.mj_subtreeVel(model, theirs)
        for field in ours._fields.keys() & set(dir(theirs)):
            assert_close(getattr(ours, field), getattr(theirs, field), field)
    of_contacts = np.isin(model.sensor_type, [mujoco.mjtSensor.mjSENS_TOUCH, mujoco.mjtSensor.mjSENS_CONTACT])
    assert has_read[of_contacts].all()


def test_views_by_name_and_each_geoms_contacts_are_mujocos(file_of):
    model = mujoco.MjModel.from_xml_path(file_of("Euler"))
    robot = fdual.Robot(file_of("Euler"))
    generator = np.random.default_rng(2)
    for _ in range(30):
        theirs = random_state(model, generator)
        ours = robot.forward(robot.reset(), theirs.qpos, theirs.qvel, theirs.ctrl)
        mujoco.mj_forward(model, theirs)
        for kind, name, field in [
            ("body", "shin", "xmat"),
            ("site", "toe", "xpos"),
            ("joint", "hip", "qpos"),
            ("actuator", "knee", "force"),
        ]:
            assert_close(*(getattr(getattr(data, kind)(name), field) for data in (ours, theirs)), name)
        forces = np.zeros((model.ngeom, 3))
        for index, contact in enumerate(theirs.contact):
            mujoco.mj_contactForce(model, theirs, index, wrench := np.zeros(6))
            forces[contact.geom] += np.outer([-1, 1], wrench[:3] @ contact.frame.reshape(3, 3))
        for geom in ("floor", "foot", "thigh", "ball"):
            assert ours.geom(geom).touching == (model.geom(geom).id in theirs.contact.geom)
            assert_close(ours.geom(geom).force, forces[model.geom(geom).id], geom)


@pytest.mark.parametrize("integrator", ["Euler", "implicitfast"])
def test_a_changed_model_moves_as_mujocos_does_when_it_is_edited(file_of, integrator):
    robot = fdual.Robot(file_of(integrator), frame_skip=3)
    generator = np.random.default_rng(3)
    for _ in range(10):
        model = mujoco.MjModel.from_xml_path(file_of(integrator))
        theirs = random_state(model, generator)
        masses, damping, armature, gains = (generator.uniform(0.5, 2, size) for size in (6, 16, 16, 2))
        shift = generator.normal(0, 0.03, 3)
        changes = {"mass_scale": masses, "com_shift": {"thigh": shift}, "friction_scale": 0.6, "gain_scale": gains}
        ours = robot.reset(theirs.qpos, theirs.qvel, damping=damping, armature=armature / 50, **changes)
        ours = robot.step(ours, theirs.ctrl)

        model.body_mass *= masses
        model.body_inertia *= masses[:, None]
        model.body_subtreemass = [model.body_mass[subtree].sum() for subtree in SUBTREES]
        model.body_ipos[3] += shift
        model.body_sameframe[3] = model.geom_sameframe[3] = model.site_sameframe[2] = 0
        model.geom_friction *= 0.6
        model.dof_damping, model.dof_armature = damping, armature / 50
        model.actuator_gainprm *= gains[:, None]
        model.actuator_biasprm *= gains[:, None]
        mujoco.mj_step(model, theirs, 3)
        for field in ("qpos", "qvel", "xipos", "subtree_com", "sensordata"):
            assert_close(getattr(ours, field), getattr(theirs, field), field)


class Sensing(fdual.Task):
    """Observes every sensor of a robot whose model is drawn, and which is pushed and now and then kicked."""

    def __init__(self, file):
        self.robot = fdual.Robot(file, keyframe="low", frame_skip=2)
        self.action_space = self.robot.action_space

    def reset(self, random):
        changes = {"mass_scale": random.uniform(0.8, 1.2, 6), "com_shift": {"trunk": random.normal(0, 0.01, 3)}}
        changes |= {"damping": random.uniform(0.1, 0.3), "armature": {"knee": random.uniform(0.01, 0.02)}}
        return self.robot.reset(qvel=random.normal(size=16), friction_scale=random.uniform(0.5, 1), **changes)

    def observe(self, data):
        return {"policy": data.sensordata, "critic": [data.geom_touching, data.geom_force, data.xquat]}

    def step(self, data, action, random):
        data = self.robot.forward(data, qvel=data.qvel + (random.uniform() < 0.1) * random.normal(size=16))
        data = self.robot.step(data, action, xfrc_applied={"trunk": random.normal(size=6)})
        return data, data.geom("foot").touching, False


def test_the_recorded_robot_agrees_with_the_plain_one(file_of):
    fdual.check(Sensing(file_of("Euler")), episodes=2, steps=15)


def test_a_state_keeps_only_what_is_read_and_follows_set_state(file_of):
    class Height(Sensing):
        def reset(self, random):
            return self.robot.reset()

        def observe(self, data):
            return data.site("imu").xpos[2]

    task = Height(file_of("Euler"))
    env = fdual.make(task)
    env.reset()
    assert len(env._envs.whole_states()) == 18 + 1 + 16 + 1
    qpos = task.robot.qpos0 + np.eye(19)[2]
    env.set_state(qpos, np.zeros(16))
    assert env._envs.whole_states()[-1] == pytest.approx(task.robot.reset(qpos).site("imu").xpos[2])
    gymnasium.utils.env_checker.check_env(fdual.make(task), skip_render_check=True)


def test_what_cannot_be_read_is_refused_by_name(file_of):
    others = """<rangefinder name="range" site="imu"/> <contact name="first" data="force"/>
        <gyro name="late" site="imu" delay="0.1" nsample="9"/>"""
    robot = fdual.Robot(file_of("Euler", others))
    data = robot.reset()
    for read, message in [
        (lambda: data.sensor("range"), '<rangefinder name="range"> at line .* not simulated'),
        (lambda: data.sensor("first"), "give it a `reduce`"),
        (lambda: data.sensor("late"), "`delay` is not simulated"),
        (lambda: data.sensordata, "read the others by name"),
        (lambda: data.body("thihg"), "the nearest is `thigh`"),
        (lambda: robot.step(data, [0]), r"`ctrl` must have the shape \(2,\)"),
        (lambda: robot.reset(mass_scale=[1, 2]), r"`mass_scale` needs values of the shape \(6,\)"),
    ]:
        with pytest.raises(ValueError, match=message):
            read()


CRANE = """<mujoco><worldbody><geom type="box" size="1 1 0.1"/><body name="hook" mocap="true" pos="0 0 0.3"/>
    <body name="load" pos="0 0 0.199"><freejoint/><geom type="box" size="0.1 0.1 0.1"/>
    <site name="fan"/></body></worldbody>
    <equality><connect body1="load" body2="hook" anchor="0 0 0.1"/></equality>
    <actuator><general site="fan" gear="0 0 0 0 0 1" dyntype="filter" dynprm="0.1" ctrlrange="-1 1"/></actuator>
    <keyframe><key name="spun" act="0.5" mpos="0 0 0.295"/></keyframe></mujoco>"""


def test_a_task_moves_mocap_bodies_and_keeps_activations(tmp_path):
    (tmp_path / "crane.xml").write_text(CRANE)
    robot = fdual.Robot(tmp_path / "crane.xml", keyframe="spun", frame_skip=20)
    model = mujoco.MjModel.from_xml_string(CRANE)
    theirs = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, theirs, 0)
    theirs.mocap_pos += [0.01, 0, 0.05]
    theirs.ctrl = 1
    mujoco.mj_step(model, theirs, nstep=20)

    class Lift(fdual.Task):
        action_space = robot.action_space

        def reset(self, random):
            return robot.reset()

        def observe(self, data):
            return [data.qpos, data.act]

        def step(self, data, action, random):
            lifted = robot.forward(data, mocap_pos=data.mocap_pos + np.array([0.01, 0, 0.05]))
            return robot.step(lifted, action), 0.0, False

    env = fdual.make(Lift())
    env.reset()
    assert env.step(np.ones(1))[0] == pytest.approx([*theirs.qpos, *theirs.act], abs=1e-5)
    with pytest.raises(ValueError, match="more contacts than slots"):
        fdual.Robot(tmp_path / "crane.xml", contact_slots=3).reset()
