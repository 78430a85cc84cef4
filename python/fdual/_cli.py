"""The `train` command, also named `fdual`, which here knows Gymnasium's environments and tasks in Python files too."""

import signal
import sys
from pathlib import Path

from . import _native
from ._host import Host
from ._recording import blamed


class CommandHost(Host):
    """The command prints no traceback, so a task's error gets its line into its message."""

    def record(self, name: str, options: str) -> _native.RecordedTask:
        try:
            return super().record(name, options)
        except Exception as error:
            raise blamed(error) from None


def main() -> int:
    # Python's own handler would wait for the command to return.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    name = "fdual" if Path(sys.argv[0]).stem == "fdual" else "train"
    return _native.main([name, *sys.argv[1:]], CommandHost())
