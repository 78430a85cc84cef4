"""Every figure of a GPU in one command: its check and tests first, then the benchmarks and the CPU's scaling.

    python benches/gpu.py [--out gpu-figures.md] [--minutes 8]

The clock starts once the programs are built. Each line goes to the file as soon as it is known. A part that fails or
runs out of time says so, and the next one starts. The peers need a JAX with CUDA, and the rest only Python.
"""

import argparse
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from ours import BUILDS, program


@dataclass(frozen=True)
class Part:
    title: str
    command: Sequence[str]
    ends_by: float
    """The share of the whole time by which it is stopped. What earlier parts left over is its own."""
    is_table: bool = True
    """Whether it prints Markdown. Other output is fenced."""


def script(name: str, *parts: str) -> list[str]:
    return [sys.executable, "-u", str(Path(__file__).with_name(name)), "gpu", *parts]


def plan() -> list[Part]:
    return [
        Part("The device's check", [os.environ["FDUAL_TRAIN"], "devices", "--check"], 0.1, is_table=False),
        Part("The learner's tests", [os.environ["FDUAL_LEARNER"]], 0.4, is_table=False),
        Part("Training speed", script("alone.py", "throughput", "seeds"), 0.48),
        Part("An update against JAX", script("peers.py", "update"), 0.6),
        Part("Launch to a return", script("alone.py", "launch"), 0.84),
        Part("The CPU's scaling", script("alone.py", "scaling"), 0.9),
        Part("Training and simulation against the peers", script("peers.py", "loop", "simulation"), 0.99),
    ]


def start(command: Sequence[str]) -> subprocess.Popen[str]:
    """In a process group of its own, so that `stop` reaches all that it has started."""
    # The tests look for their fixtures from there.
    folder = Path(__file__).parent.parent / "crates" / "learner"
    return subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, process_group=0
    )


def stop(process: subprocess.Popen[str]) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


def run(part: Part, seconds: float, report: TextIO) -> bool:
    """Returns whether the part finished and succeeded."""

    def say(text: str) -> None:
        for stream in (report, sys.stdout):
            print(text, file=stream, flush=True)

    fence = "" if part.is_table else "```"
    say(f"\n## {part.title}\n\n{fence}")
    began = time.monotonic()
    with start(part.command) as process:
        timer = threading.Timer(seconds, stop, [process])
        timer.start()
        try:
            for line in process.stdout or []:
                say(line.rstrip())
            process.wait()
        finally:
            timer.cancel()
            stop(process)
    outcomes = {0: "Finished", -signal.SIGKILL: "**Cut short**"}
    say(f"{fence}\n\n{outcomes.get(process.returncode, '**Failed**')} after {time.monotonic() - began:.0f} s.")
    return process.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("gpu-figures.md"), help="the file that is added to")
    parser.add_argument("--minutes", type=float, default=8.0)
    arguments = parser.parse_args()
    os.environ.update({f"FDUAL_{name.upper()}": os.path.abspath(program(name)) for name in BUILDS})
    began = time.monotonic()

    # A large robot's kernels take minutes to compile, on cores that the tests leave free.
    with start(script("alone.py", "warm_up")) as warming, arguments.out.open("a") as report:
        try:
            print(f"# Figures of {time.strftime('%Y-%m-%d %H:%M')}", file=report)
            succeeded = []
            for part in plan():
                seconds = began + part.ends_by * 60 * arguments.minutes - time.monotonic()
                succeeded.append(run(part, seconds, report))
        finally:
            stop(warming)
    return 0 if all(succeeded) else 1


if __name__ == "__main__":
    sys.exit(main())
