"""The journal that users see."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from popstruct_cli.cli.console import say, show_progress
from popstruct_cli.core.journal import Journal


class ConsoleJournal(Journal):
    def __init__(self, quiet: bool) -> None:
        super().__init__()
        self.quiet = quiet
        self._busy = False

    def note(self, message: str) -> None:
        if not self.quiet:
            say(message)

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            say(f"Warning: {message}")
        super().warn(message)

    @contextmanager
    def progress(self, label: str, total: int) -> Iterator[Callable[[int], None]]:
        """Only the outermost work is shown."""
        hidden, self._busy = self._busy, True
        try:
            with super().progress(label, total) if hidden or self.quiet else show_progress(label, total) as advance:
                yield advance
        finally:
            self._busy = hidden
