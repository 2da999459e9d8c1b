"""The journal that users see."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from popstruct_cli.cli.console import say, show_progress
from popstruct_cli.core.journal import Journal


class ConsoleJournal(Journal):
    def __init__(self, quiet: bool) -> None:
        super().__init__()
        self.quiet = quiet

    def note(self, message: str) -> None:
        if not self.quiet:
            say(message)

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            say(f"Warning: {message}")
        super().warn(message)

    def progress(self, label: str, total: int) -> AbstractContextManager[Callable[[int], None]]:
        return super().progress(label, total) if self.quiet else show_progress(label, total)
