"""Shows on standard error what a long run is doing. A short run shows nothing."""

import sys
import threading
import time

_DELAY_SECONDS = 2.0
_REFRESH_SECONDS = 0.25


class Progress:
    """Call it with each stage. A terminal gets one line that is redrawn, and a log gets a line for each stage."""

    def __init__(self, stage: str, quiet: bool = False) -> None:
        self._stage = stage
        self._quiet = quiet
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __call__(self, stage: str) -> None:
        self._stage = stage

    def __enter__(self) -> "Progress":
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._done.set()
        self._thread.join()

    def _watch(self) -> None:
        start, shown = time.monotonic(), ""
        if self._quiet or self._done.wait(_DELAY_SECONDS):
            return
        redraws = sys.stderr.isatty()
        while not self._done.is_set():
            if redraws:
                _show(f"\r{self._stage}... {time.monotonic() - start:.0f} s".ljust(40))
            elif shown != self._stage:
                _show(f"{(shown := self._stage)}...\n")
            self._done.wait(_REFRESH_SECONDS)
        if redraws:
            _show("\r".ljust(40) + "\r")


def _show(text: str) -> None:
    print(text, end="", file=sys.stderr, flush=True)
