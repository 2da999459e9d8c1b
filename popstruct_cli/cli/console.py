"""Messages and progress on standard error."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta

from popstruct_cli.core.printable import printable

BAR_AFTER_SECONDS = 0.5
FIRST_LOG_LINE_SECONDS = 15


def say(message: str) -> None:
    sys.stderr.write(printable(message) + "\n")


@contextmanager
def show_progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """A bar on a terminal; in a log, a line at ever longer intervals. Quick work shows nothing."""
    started, lock, on_terminal = time.monotonic(), threading.Lock(), sys.stderr.isatty()
    done, due = 0, BAR_AFTER_SECONDS if on_terminal else FIRST_LOG_LINE_SECONDS
    update_bar: Callable[[int], None] | None = None

    def advance(finished: int) -> None:
        nonlocal done, due, update_bar
        with lock:
            done += finished
            elapsed = time.monotonic() - started
            if elapsed < due or not 0 < done < total:
                return
            if on_terminal:
                update_bar = update_bar or bars.enter_context(_bar(label, total))
                update_bar(done)
            else:
                say(f"{label}: {done / total:.0%}, about {timedelta(seconds=round(elapsed * (total / done - 1)))} left")
                due = elapsed + min(elapsed, 600)

    with ExitStack() as bars:
        yield advance


@contextmanager
def _bar(label: str, total: int) -> Iterator[Callable[[int], None]]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False, auto_refresh=False) as progress:
        task = progress.add_task(escape(printable(label)), total=total)
        drawn = 0.0

        def update(done: int) -> None:
            nonlocal drawn
            if due := time.monotonic() > drawn + 0.1:
                drawn = time.monotonic()
            progress.update(task, completed=done, refresh=due)

        yield update
