"""The `train` command, which here knows Gymnasium's environments too."""

import signal
import sys

from . import _native
from ._host import Host


def main() -> int:
    # Python's own handler would wait for the command to return.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main(["train", *sys.argv[1:]], Host())
