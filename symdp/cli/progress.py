"""A progress bar on stderr, for a terminal only, and only once the work has lasted a moment."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_PATIENCE = 0.5  # seconds before the bar appears, and before its library is loaded
_REDRAW = 0.1


@contextmanager
def progress_bar(
    title: str = "Solving", unit: str = "backups"
) -> Iterator[Callable[[float, int], None] | None]:
    """Gives a ``progress(fraction_done, count)`` to call, or None where there is no terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    latest = 0.0, 0
    finished = threading.Event()

    def report(fraction: float, count: int) -> None:
        nonlocal latest
        latest = fraction, count

    def draw() -> None:
        if finished.wait(_PATIENCE):
            return
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

        columns = title, BarColumn(), TaskProgressColumn(), "{task.description}", TimeElapsedColumn()
        console = Console(stderr=True)
        with Progress(
            *columns, console=console, transient=True, auto_refresh=False, redirect_stdout=False
        ) as bar:
            task = bar.add_task("", total=None)
            while not finished.wait(_REDRAW):
                fraction, count = latest
                if count:
                    bar.update(task, total=1, completed=fraction, description=f"{count:,} {unit}")
                bar.refresh()

    # A thread of its own keeps the bar alive in phases that report nothing, such as reachability.
    painter = threading.Thread(target=draw, daemon=True)
    painter.start()
    try:
        yield report
    finally:
        finished.set()
        painter.join()
