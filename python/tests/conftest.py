import os

import pytest

# This keeps Ray on loopback. It is read as Ray is imported.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
# Nothing here draws with OpenGL, which dm_control would otherwise load.
os.environ["MUJOCO_GL"] = "disable"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
