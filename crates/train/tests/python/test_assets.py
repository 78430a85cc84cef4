"""A run's folder holds all that its robot needs."""

import shutil
import struct

import mujoco

TETRAHEDRON = "v 0 0 0\nv {0} 0 0\nv 0 {0} 0\nv 0 0 {0}\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
ROBOT = """<mujoco>
  <compiler meshdir="meshes"/>
  <asset><mesh file="shell.obj"/><mesh name="other" file="../spare/shell.obj"/></asset>
  <asset><hfield file="ground.dat" size="9 9 1 1"/></asset>
  <worldbody><geom type="hfield" hfield="ground" pos="0 0 -3"/><body>
    <joint name="x" type="slide" axis="1 0 0"/>
    <geom size="0.1"/>
    <geom type="mesh" mesh="shell"/>
    <geom type="mesh" mesh="other" contype="0" conaffinity="0" mass="0"/>
  </body></worldbody>
  <actuator><motor joint="x" ctrlrange="-1 1"/></actuator>
</mujoco>"""


def test_a_moved_run_opens_in_mujoco_with_the_meshes_that_it_had(train, tmp_path):
    for folder, size in [("meshes", 1), ("spare", 2)]:
        (tmp_path / "model" / folder).mkdir(parents=True)
        (tmp_path / "model" / folder / "shell.obj").write_text(TETRAHEDRON.format(size))
    (tmp_path / "model/meshes/ground.dat").write_bytes(struct.pack("<2i4f", 2, 2, 0, 1, 0.5, 0))
    (tmp_path / "model/robot.xml").write_text(ROBOT)
    original = mujoco.MjModel.from_xml_path(str(tmp_path / "model/robot.xml"))
    train("HalfCheetah-v5 --device cpu --steps 1 --set env.xml_file=model/robot.xml --out run")
    shutil.rmtree(tmp_path / "model")
    (tmp_path / "run").rename(tmp_path / "moved")
    train("moved/config.toml --out again")
    for run in ["moved", "again"]:
        stored = mujoco.MjModel.from_xml_path(str(tmp_path / run / "robot.xml"))
        assert stored.mesh_vert.tolist() == original.mesh_vert.tolist()
        assert stored.hfield_data.tolist() == original.hfield_data.tolist()
