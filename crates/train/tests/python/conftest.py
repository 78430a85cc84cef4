"""Tests of the `train` binary with other programs: those that people read its files with, and Vulkan's.

TRAIN is its path. VULKAN_PREFIX is a folder with lavapipe, the Vulkan loader and headers, and `spirv-val`.
"""

import os
import subprocess
from pathlib import Path

import pytest


@pytest.fixture
def train(tmp_path):
    def run(arguments):
        command = [os.environ["TRAIN"], *arguments.split()]
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    return run


@pytest.fixture(scope="session")
def vulkan():
    return Path(os.environ["VULKAN_PREFIX"])


@pytest.fixture(scope="session")
def disguised_loader(tmp_path_factory, vulkan):
    folder = tmp_path_factory.mktemp("loader")
    source = Path(__file__).with_name("disguised_vulkan.c")
    flags = ["-shared", "-fPIC", "-Wall", "-Werror", "-Wl,-z,nodelete", f"-I{vulkan / 'include'}"]
    subprocess.run(["cc", *flags, source, "-o", folder / "libvulkan.so.1"], check=True)
    return folder


@pytest.fixture
def card_environment(tmp_path, vulkan, disguised_loader):
    """Makes the environment of a machine with 2 threads, a disguised card, and caches that start empty.

    Keyword arguments are further variables. disguised_vulkan.c lists those that describe the card.
    """

    def make(**variables):
        machine = {
            "LD_LIBRARY_PATH": disguised_loader,
            "REAL_LOADER": os.environ.get("REAL_LOADER", vulkan / "lib/libvulkan.so.1"),
            "XDG_CACHE_HOME": tmp_path / "cache",
            "RAYON_NUM_THREADS": 2,
        }
        return os.environ | {name: str(value) for name, value in (machine | variables).items()}

    return make


@pytest.fixture
def on_card(tmp_path, card_environment):
    """Runs `train` on that machine, and checks its exit status."""

    def run(arguments, status=0, **variables):
        command = [os.environ["TRAIN"], *arguments.split()]
        environment = card_environment(**variables)
        ended = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
        assert ended.returncode == status, ended.stdout + ended.stderr
        return ended

    return run
