"""Tests of what the `train` binary writes, with the programs that people read it with. TRAIN is its path."""

import os
import subprocess

import pytest


@pytest.fixture
def train(tmp_path):
    def run(arguments):
        command = [os.environ["TRAIN"], *arguments.split()]
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    return run
