"""A GPU that is lost in the middle of a run. REAL_LOADER is the path of the Vulkan loader."""

import os
import subprocess
from pathlib import Path

RUN = "Pendulum-v1 --device gpu --steps 1k --set checkpoint.seconds=0 --set rollout.envs=4 --set eval.episodes=4"


def test_a_lost_gpu_is_one_message_and_the_run_resumes_exactly(train, tmp_path):
    source = Path(__file__).with_name("losing_vulkan.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-Wl,-z,nodelete", source, "-o", tmp_path / "libvulkan.so.1"], check=True)
    environment = os.environ | {"LD_LIBRARY_PATH": str(tmp_path), "LOSE_WHEN": "lost/checkpoint.safetensors"}
    command = [os.environ["TRAIN"], *RUN.split(), "--out", "lost"]
    lost = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    _, message = lost.stderr.splitlines()
    assert lost.returncode == 1 and message.startswith("error: the GPU failed") and "lost" in message

    train("resume lost")
    train(f"{RUN} --out whole")
    assert (tmp_path / "lost/policy.safetensors").read_bytes() == (tmp_path / "whole/policy.safetensors").read_bytes()
