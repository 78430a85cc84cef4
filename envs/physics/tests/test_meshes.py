"""Meshes and height fields from files, against MuJoCo's compiler."""

import struct
import zlib

import mujoco
import numpy as np
import pytest
from engine import converge, errors, median_and_p99, mujoco_steps
from scenes import play

# A pyramid with a dent in its base, so that the rules for its inertia differ.
VERTICES = np.array([[0, 0, 0], [3, 0, 0], [3.5, 2, 0], [0, 1.5, 0], [1, 1, 2.5], [1.2, 0.8, 2]]) / 10
FACES = [[0, 1, 4], [1, 2, 4], [2, 3, 4], [3, 0, 4], [1, 0, 5], [2, 1, 5], [3, 2, 5], [0, 3, 5]]
STL = b"solid by a careless exporter".ljust(80) + struct.pack("<I", len(FACES))
STL += b"".join(struct.pack("<12fH", 0, 0, 0, *VERTICES[face].ravel(), 0) for face in FACES)
OBJ = "".join(f"v {x} {y} {z}\n" for x, y, z in VERTICES) + "".join(f"f {a + 1} {b + 1} {c + 1}\n" for a, b, c in FACES)
HEIGHTS = np.random.default_rng(0).integers(0, 256, (5, 7), dtype=np.uint8)


def png(pixels):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = struct.pack(">2I5B", *pixels.shape[::-1], 8, 0, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


FILES = {
    "part.STL": STL,
    "part.obj": OBJ.encode(),
    "windows.obj": ("# part\n" + OBJ).replace("\n", "\r\n").encode(),
    "hills.png": png(HEIGHTS),
    "hills.dat": struct.pack("<2i", *HEIGHTS.shape) + HEIGHTS.astype("<f4").tobytes(),
    "short.stl": STL[:-9],
    "text.stl": b"solid part\nfacet normal 0 0 1\n",
    "astray.obj": (OBJ + "f 1 2 99\n").encode(),
    "flat.obj": b"v 0 0 0\nv 1 0 0\nv 0 1 0\nv 1 1 0\nf 1 2 3\nf 2 4 3\n",
}


def write(folder, assets, geom, ground='type="plane" size="1 1 1"', compiler=""):
    (folder / "my parts").mkdir()
    for name, content in FILES.items():
        (folder / "my parts" / name).write_bytes(content)
    path = folder / "robot.xml"
    path.write_text(f"""<mujoco><compiler meshdir="my parts" {compiler}/><asset>{assets}</asset>
        <worldbody><geom {ground}/><body pos="0.1 0.2 0.3"><freejoint/>
        <geom {geom} pos="0.02 0 0.01" euler="10 20 30"/></body></worldbody></mujoco>""")
    return path


def assert_same(engine, path):
    model = converge(mujoco.MjModel.from_xml_path(str(path)))
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    cases = play(model, 64)
    answer = engine.ask(path, cases)
    assert errors(answer["fields"]["cinert"], data.cinert).max() < 1e-6
    median, p99 = median_and_p99(answer["steps"], mujoco_steps(model, cases))
    assert median < 1e-5 and p99 < 1e-3


@pytest.mark.parametrize("file", ["part.STL", "part.obj", "windows.obj"])
@pytest.mark.parametrize("inertia", ["legacy", "exact", "convex", "shell"])
def test_a_mesh_has_mujocos_inertia_and_hull(engine, tmp_path, file, inertia):
    placed = 'scale="1 -1.5 0.8" refpos="0.1 0 0" refquat="1 0.2 0 0.3"' if file == "part.obj" else ""
    geom = f'type="mesh" mesh="{file[:-4]}"'
    assert_same(engine, write(tmp_path, f'<mesh file="{file}" inertia="{inertia}" {placed}/>', geom))


@pytest.mark.parametrize("kind", ["sphere", "capsule", "cylinder", "ellipsoid", "box"])
@pytest.mark.parametrize("fits_bounds", ["true", "false"])
def test_a_shape_is_fitted_to_a_mesh(engine, tmp_path, kind, fits_bounds):
    assets, geom = '<mesh file="part.obj" scale="2 1 1"/>', f'type="{kind}" mesh="part" fitscale="0.9"'
    assert_same(engine, write(tmp_path, assets, geom, compiler=f'fitaabb="{fits_bounds}"'))


@pytest.mark.parametrize("file", ["hills.png", "hills.dat"])
def test_a_height_field_lies_as_in_mujoco(engine, tmp_path, file):
    assets = f'<hfield file="{file}" size="1.5 1 0.2 0.1"/>'
    assert_same(engine, write(tmp_path, assets, 'size="0.1"', ground='type="hfield" hfield="hills"'))


@pytest.mark.parametrize(
    "attributes, reason",
    [
        ('file="absent.stl"', "cannot read it"),
        ('file="short.stl"', "does not fit its count"),
        ('file="text.stl"', "must be binary"),
        ('file="astray.obj"', "does not exist"),
        ('file="flat.obj"', "no volume"),
        ('file="hills.png"', "only STL and OBJ"),
        ('file="part.obj" maxhullvert="4"', "maxhullvert"),
        ('builtin="sphere" params="2"', "builtin"),
    ],
)
def test_a_faulty_mesh_is_refused_by_name(engine, tmp_path, attributes, reason):
    error = engine.ask(write(tmp_path, f'<mesh name="part" {attributes}/>', 'type="mesh" mesh="part"'), [])["error"]
    assert error.startswith('<mesh name="part"> at line 1') and reason in error
