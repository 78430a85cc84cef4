"""Meshes, colours and terrain in pictures, and the files that `train render` writes."""

import json
import os
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from PIL import Image

import fdual

CUBE = " ".join(f"{x} {y} {z}" for x in (-1, 1) for y in (-1, 1) for z in (-1, 1))
SCENE = """<mujoco>
  <option gravity="0 0 0"/>
  <asset>
    <mesh name="cube" vertex="{cube}" scale=".3 .2 .1"/>
    <mesh name="lost" file="lost.stl"/>
    <material name="green" rgba="0 1 0 1"/>
    <hfield name="hill" nrow="3" ncol="3" size="2 2 {hill} 1" elevation="0 0 0  0 1 0  0 0 0"/>
  </asset>
  <worldbody>
    <geom type="hfield" hfield="hill" contype="0"/>
    <body pos="0 0 .4" euler="20 10 30">
      <freejoint/>
      <inertial pos="0 0 0" mass="1" diaginertia="1 1 1"/>
      <geom {shape} pos=".1 0 0" contype="0" conaffinity="0"/>
      <geom size=".5" group="3" rgba="0 0 1 1" contype="0" conaffinity="0"/>
      <geom type="mesh" mesh="lost" contype="0" conaffinity="0"/>
      <body><joint name="arm"/><geom size=".01"/></body>
    </body>
  </worldbody>
  <actuator><motor joint="arm" ctrlrange="-1 1"/></actuator>
</mujoco>"""
BOX = 'type="box" size=".3 .2 .1"'
MESH = 'type="mesh" mesh="cube"'


def picture(shape, hill=0.01):
    Path("scene.xml").write_text(SCENE.format(cube=CUBE, shape=shape, hill=hill))
    env = fdual.make("Ant-v5", xml_file="scene.xml", reset_noise_scale=0, render_mode="rgb_array")
    env.reset(seed=0)
    return env.render().astype(int)


def share_of(channel, pixels):
    return (pixels[..., channel] > np.delete(pixels, channel, -1).max(-1) + 80).mean()


def test_a_mesh_and_its_shadow_are_drawn_as_the_same_primitive_shape_is():
    box, mesh = (picture(f'{shape} rgba="1 0 0 1"') for shape in (BOX, MESH))
    assert share_of(0, mesh) > 0.05 and share_of(2, mesh) == 0
    assert (np.abs(box - mesh).max(-1) > 30).mean() < 0.003


def test_materials_colour_and_terrain_hides():
    on_flat, in_hill = (picture(f'{MESH} material="green"', hill) for hill in (0.01, 0.5))
    assert share_of(1, on_flat) > 0.05 and 0 < share_of(1, in_hill) < 0.7 * share_of(1, on_flat)


def train(*arguments, **variables):
    command = [Path(sys.executable).with_name("train"), *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)


def test_an_mp4_has_the_size_and_the_length_that_were_asked_for():
    fdual.train("Pendulum-v1", steps=1, out="run")
    assert train("render", "run", "--mp4=-a b.mp4", "--size", "322x200", "--seconds", "2").returncode == 0
    probe = ["ffprobe", "-v", "error", "-show_streams", "-of", "json", "./-a b.mp4"]
    (stream,) = json.loads(subprocess.check_output(probe))["streams"]
    assert (stream["width"], stream["height"], float(stream["duration"])) == (322, 200, pytest.approx(2, abs=0.06))
    assert train("render", "run", "--mp4=-a b.mp4", "--size", "33x33", "--seconds", "0.1").returncode == 0
    assert "not an earlier output" in train("render", "run", "--mp4", "run/config.toml", "--seconds", "0.1").stderr
    assert "`ffmpeg`" in train("render", "run", "--mp4", "b.mp4", PATH="").stderr and not Path("b.mp4").exists()


class Clock(gymnasium.Env):
    """Grows brighter with each of its ten steps."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 50}  # noqa: RUF012
    observation_space = action_space = gymnasium.spaces.Box(-1, 1, (1,))

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def reset(self, seed=None, options=None):
        self.steps = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        return np.zeros(1, np.float32), 1.0, self.steps == 10, False, {}

    def render(self):
        return np.full((60, 80, 3), 25 * self.steps, np.uint8) if self.render_mode else None


gymnasium.register("Clock-v0", Clock)


def test_a_python_environment_draws_itself():
    fdual.train("test_pictures:Clock-v0", steps=1, out="run")
    here = {"PYTHONPATH": str(Path(__file__).parent)}
    assert "10 steps with a return of 10.0" in train("render", "run", "--gif", "clock.gif", **here).stdout
    film, shades = Image.open("clock.gif"), []
    for frame in range(film.n_frames):
        film.seek(frame)
        shades.append(np.mean(film.convert("RGB")))
    assert film.size == (80, 60) and film.info["duration"] == 40
    np.testing.assert_allclose(shades, [0, 50, 100, 150, 200], atol=12)
    assert "its own size" in train("render", "run", "--gif", "clock.gif", "--size", "99x99", **here).stderr
