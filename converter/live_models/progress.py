"""Says now and then what a long piece of work is doing."""

import logging
import time

_SECONDS = 5  # between two lines, and before the first


class Progress:
    """Its lines go to the logger `weightferry`, which the command prints."""

    def __init__(self) -> None:
        self._last = time.monotonic()

    def say(self, text: str) -> None:
        """Log a line, unless the last one is recent."""
        if time.monotonic() - self._last > _SECONDS:
            self._last = time.monotonic()
            logging.getLogger("weightferry").info(text)
