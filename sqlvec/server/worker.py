"""A worker process, which serves the clients that the supervisor hands it.

Its one argument is the descriptor of its link. It shuts down when that closes, as it does however
the supervisor ends.
"""

import gc
import logging
import pickle
import signal
import socket
import sys
import threading

from sqlvec import errors, models
from sqlvec.server.client import Client
from sqlvec.server.host import WATCH_SECONDS, Host, log
from sqlvec.server.link import Link
from sqlvec.server.supervision import Setup


class _Forwarder(logging.Handler):
    """Sends the log to the supervisor, whose program has chosen where that goes."""

    def __init__(self, link: Link) -> None:
        super().__init__()
        self._link = link

    def emit(self, record: logging.LogRecord) -> None:
        self._link.tell("log", record.levelno, record.getMessage())


class Worker(Host):
    def __init__(self, link: Link, setup: Setup) -> None:
        super().__init__(setup.path, setup.gate, setup.limits)
        self._link, self._is_closing = link, False

    def run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: setattr(self, "_is_closing", True))
        methods = {"adopt": self._adopt, "cancel": self._cancel_here}
        listening = threading.Thread(target=self._link.listen, args=[methods], daemon=True)
        listening.start()
        while listening.is_alive() and not self._is_closing:
            listening.join(WATCH_SECONDS)
            self._tend()
        self._shut_down()

    def _adopt(self, host: str, port: int, unread: bytes, descriptor: int | None = None) -> bool:
        if descriptor is None:  # this process has no files left
            return False
        connection = socket.socket(fileno=descriptor)
        if self._is_closing:
            connection.close()
            return False
        self._serve(connection, host, port, unread)
        return True

    def hand_over(self, client: Client, unread: bytes) -> bool:
        return False

    def cancel(self, key: bytes) -> None:
        self._link.ask("cancel", key).result()

    def _take_seat(self) -> bool:
        return bool(self._link.ask("seat").result())

    def _note_departure(self, client: Client, was_seated: bool) -> None:
        self._link.tell("left", was_seated)


def main() -> None:
    link = Link(socket.socket(fileno=int(sys.argv[1])))
    log.addHandler(_Forwarder(link))
    try:
        setup: Setup = pickle.load(sys.stdin.buffer)
        for name in setup.models:
            models.load_model(name, download=False)
        gc.freeze()  # or each full collection would stop every client to walk the imported code
        Worker(link, setup).run()
    except errors.Error as error:
        log.error("a worker could not start: %s", error.message)
    except (EOFError, pickle.UnpicklingError):  # the supervisor was killed as it started this
        pass
    link.dispose()


if __name__ == "__main__":
    main()
