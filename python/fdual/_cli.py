"""The `train` command, which here knows Gymnasium's environments too."""

import sys

from . import _native
from ._host import Host


def main() -> int:
    return _native.main(["train", *sys.argv[1:]], Host())
