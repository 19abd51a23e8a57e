"""The web server, which listens on loopback only."""

from __future__ import annotations

import logging
import os
import socket
from typing import TYPE_CHECKING, Self

import waitress

from symdp.errors import InputError
from symdp.trainer.web.app import LARGEST_REQUEST, create_app

if TYPE_CHECKING:
    from symdp.trainer.course import Course

HOST = "127.0.0.1"
_CONNECTIONS = 500  # a browser holds several open
_THREADS = 2  # so that one slow page holds nobody up; more would only compete for the interpreter


class Server:
    """It takes its port at once, so that a busy one is found before a long solve. Port 0 is any free one."""

    def __init__(self, port: int) -> None:
        if not 0 <= port < 2**16:
            raise InputError(f"the port must be from 0 to 65535, not {port}")
        try:
            self._socket = socket.create_server((HOST, port))
        except OSError as error:
            reason = os.strerror(error.errno or 0).lower()
            raise InputError(f"cannot listen on port {port} ({reason}): choose another with --port") from None
        self.url = f"http://{HOST}:{self._socket.getsockname()[1]}/"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    def serve(self, course: Course) -> None:
        """Answer requests until Ctrl-C."""
        # A short queue is normal when a class acts at once.
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        waitress.create_server(
            create_app(course),
            sockets=[self._socket],
            threads=_THREADS,
            connection_limit=_CONNECTIONS,
            max_request_body_size=4 * LARGEST_REQUEST,
        ).run()
