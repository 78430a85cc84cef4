"""Our side of the benchmarks.

FDUAL_MEASURE, FDUAL_TRAIN and FDUAL_LEARNER name built programs, for a machine with no Cargo. The last is the learner's
tests.
"""

import argparse
import functools
import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

Result = dict[str, Any]

ROBOTS = (
    "InvertedPendulum", "InvertedDoublePendulum", "Reacher", "Pusher", "Swimmer", "Hopper", "Walker2d", "HalfCheetah",
    "Ant", "Humanoid", "HumanoidStandup",
)  # fmt: skip


# The arguments with which Cargo builds each program, and the name of its target.
BUILDS = {
    "train": ("build --bins --bench measure", "train"),
    "measure": ("build --bins --bench measure", "measure"),
    "learner": ("test --no-run", "fdual_learner"),
}


@functools.cache
def program(name: str) -> str:
    if given := os.environ.get(f"FDUAL_{name.upper()}"):
        return given
    arguments, target = BUILDS[name]
    command = ["cargo", *arguments.split(), "--release", "--quiet", "--message-format=json"]
    messages = map(json.loads, subprocess.check_output(command, text=True).splitlines())
    return str(next(m["executable"] for m in messages if m.get("executable") and m["target"]["name"] == target))


def measure_all(jobs: Iterable[str], **variables: str) -> list[Result]:
    """The jobs of `measure.rs`, in one process with these further environment variables."""
    output = subprocess.check_output([program("measure")], input="\n".join(jobs), text=True, env=os.environ | variables)
    return [json.loads(line) for line in output.splitlines()]


def measure(job: str, **variables: str) -> Result:
    (result,) = measure_all([job], **variables)
    if "error" in result:
        raise RuntimeError(f"{job}: {result['error']}")
    return result


def shape(envs: int, steps: int, epochs: int = 5, minibatches: int = 16, hidden: Sequence[int] = (64, 64)) -> str:
    """The keys that fix the work of an iteration, with all others at their defaults."""
    keys = f"rollout.envs={envs} rollout.steps={steps} update.epochs={epochs} update.minibatches={minibatches}"
    return f"preset=none {keys} model.hidden={','.join(map(str, hidden))}"


def seconds_to_return(arguments: Sequence[str], target: float, **variables: str) -> float:
    """From the launch of `train` to its first evaluation that reaches the target, or infinity."""
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        command = [program("train"), *arguments, "--out", out]
        environment = os.environ | variables
        with subprocess.Popen(
            command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as process:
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


def run_parts(description: str | None, *parts: Callable[[str], None]) -> None:
    """The command line of a script whose parts each take a device: `cpu` or `gpu`, and then the parts to run."""
    named = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("device", choices=["cpu", "gpu"])
    parser.add_argument("parts", nargs="*", help=", ".join(named))
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(named):
        parser.error(f"there is no part {min(unknown)}")
    for name in arguments.parts or named:
        named[name](arguments.device)
