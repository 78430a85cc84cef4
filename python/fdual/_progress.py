"""The progress bar of a run that Python drives."""

import sys
from types import TracebackType
from typing import Any

from tqdm import tqdm


class ProgressBar:
    """Shows runs one after another on the standard error stream, and leaves nothing behind."""

    def __init__(self, wanted: bool | None) -> None:
        """By default it shows only in a terminal or a notebook."""
        is_terminal = sys.stderr is not None and sys.stderr.isatty()
        self.is_shown = (
            (is_terminal or type(sys.stderr).__module__.startswith("ipykernel")) if wanted is None else wanted
        )
        self._bar: Any = None

    def show(self, title: str, steps: float, total_steps: float, episode_return: float | None = None) -> None:
        if not self.is_shown:
            return
        if self._bar is None or self._bar.desc != title or steps < self._bar.n:
            self.close()
            self._bar = tqdm(desc=title, initial=steps, total=total_steps, unit=" steps", unit_scale=True, leave=False)
        if episode_return is not None:
            self._bar.set_postfix_str(f"return {episode_return:.4g}", refresh=False)
        self._bar.update(steps - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def __enter__(self) -> "ProgressBar":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.close()
