"""Runs independent pieces of compiled work on several cores. Results never depend on how many."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from symdp.errors import InputError
from symdp.limits import checkpoint

_Piece = TypeVar("_Piece")

_USUAL = min(os.cpu_count() or 1, 8)
_threads: ContextVar[int] = ContextVar("threads", default=_USUAL)


@contextmanager
def using_threads(count: int | None) -> Iterator[None]:
    if count is not None and not (isinstance(count, int) and count >= 1):
        raise InputError(f"the number of threads must be at least 1, not {count}")
    token = _threads.set(count or _threads.get())
    try:
        yield
    finally:
        _threads.reset(token)


def for_each(work: Callable[[_Piece], None], pieces: Sequence[_Piece]) -> None:
    """Do the work on each piece. The caller's thread takes its share, and heeds Ctrl-C and the limits."""
    waiting = list(reversed(pieces))
    failures: list[Exception] = []

    def drain() -> None:
        try:
            while not failures:
                try:
                    piece = waiting.pop()
                except IndexError:
                    return
                checkpoint()
                work(piece)
        except Exception as failure:
            failures.append(failure)

    # Threads are cheap beside a piece, and a pool would not survive a fork.
    helpers = [threading.Thread(target=drain) for _ in range(min(_threads.get(), len(pieces)) - 1)]
    for helper in helpers:
        helper.start()
    try:
        drain()
    finally:
        waiting.clear()
        for helper in helpers:
            helper.join()
    if failures:
        raise failures[0]
