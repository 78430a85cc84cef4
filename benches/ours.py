"""Our side of the benchmarks. FDUAL_MEASURE and FDUAL_TRAIN name built programs, for a machine with no Cargo."""

import functools
import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterable, Sequence
from typing import Any

Result = dict[str, Any]

ROBOTS = (
    "InvertedPendulum", "InvertedDoublePendulum", "Reacher", "Pusher", "Swimmer", "Hopper", "Walker2d", "HalfCheetah",
    "Ant", "Humanoid", "HumanoidStandup",
)  # fmt: skip


@functools.cache
def program(name: str) -> str:
    if given := os.environ.get(f"FDUAL_{name.upper()}"):
        return given
    command = ["cargo", "build", "--release", "--quiet", "--message-format=json", "--bins", "--bench", "measure"]
    messages = map(json.loads, subprocess.check_output(command, text=True).splitlines())
    return str(next(m["executable"] for m in messages if m.get("executable") and m["target"]["name"] == name))


def measure_all(jobs: Iterable[str]) -> list[Result]:
    """The jobs of `measure.rs`, in one process."""
    output = subprocess.check_output([program("measure")], input="\n".join(jobs), text=True)
    return [json.loads(line) for line in output.splitlines()]


def measure(job: str) -> Result:
    (result,) = measure_all([job])
    if "error" in result:
        raise RuntimeError(f"{job}: {result['error']}")
    return result


def shape(envs: int, steps: int, epochs: int = 5, minibatches: int = 16, hidden: Sequence[int] = (64, 64)) -> str:
    """The keys that fix the work of an iteration, with all others at their defaults."""
    keys = f"rollout.envs={envs} rollout.steps={steps} update.epochs={epochs} update.minibatches={minibatches}"
    return f"preset=none {keys} model.hidden={','.join(map(str, hidden))}"


def seconds_to_return(arguments: Sequence[str], target: float) -> float:
    """From the launch of `train` to its first evaluation that reaches the target, or infinity."""
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        command = [program("train"), *arguments, "--out", out]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
            for line in process.stderr or []:
                if (found := re.search(r"evaluation return (\S+)", line)) and float(found[1]) >= target:
                    seconds = time.perf_counter() - start
                    process.kill()
                    return seconds
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
    return float("inf")


def table(header: str) -> None:
    print(f"\n| {header} |\n{'|---' * (header.count('|') + 1)}|", flush=True)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
