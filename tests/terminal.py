"""A program in a real pseudo-terminal, and the screen that a terminal would show for it."""

import os
import re
import signal
import sys
import time
from contextlib import suppress

import pexpect
import pyte

_PATIENCE = 120  # seconds


class Terminal:
    def __init__(self, *arguments, folder, rows=30, columns=80, **variables):
        variables = {"TERM": "xterm-256color", "SQLVEC_HISTORY": f"{folder}/history", **variables}
        # The prompt waits only a second for the cursor's position, and a later answer is echoed.
        variables.setdefault("PROMPT_TOOLKIT_NO_CPR", "1")
        hidden = ("COLUMNS", "LINES", "PAGER", "PSQL_PAGER", "PSQL_EDITOR", "NO_COLOR")
        inherited = {name: value for name, value in os.environ.items() if name not in hidden}
        self.process = pexpect.spawn(
            sys.executable,
            ["-m", "sqlvec", *arguments],
            cwd=folder,
            env={**inherited, "LESS": "-S", **variables},
            dimensions=(rows, columns),
        )
        self.process.delaybeforesend, self.process.ptyproc.delayafterclose = None, 0
        self.screen = pyte.Screen(columns, rows)
        self.screen.write_process_input = self.process.send  # where the cursor is, if asked
        self._stream, self.received = pyte.ByteStream(self.screen), b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill(signal.SIGKILL)
        self.process.wait()  # `close` would allow it a tenth of a second to die
        self.process.close()

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display).rstrip()

    def _read(self):
        with suppress(pexpect.TIMEOUT):
            data = self.process.read_nonblocking(65536, 1)
            self.received += data
            self._stream.feed(data)

    def type(self, keys="", until=""):
        """Send `keys`, and wait until the screen matches the pattern `until`."""
        self.process.send(keys)
        deadline = time.monotonic() + _PATIENCE
        while not re.search(until, self.text, re.DOTALL):
            assert time.monotonic() < deadline, f"no {until!r} in:\n{self.text}"
            try:
                self._read()
            except pexpect.EOF:
                raise AssertionError(f"it ended with no {until!r} in:\n{self.text}") from None
        return self.text

    def run(self, keys, expected, state=""):
        """On a clear screen, type a line, and wait for `expected` and then a new prompt."""
        self.type("\x0c", r"\Asqlvec=.?>\Z")
        return self.type(keys + "\r", rf"{expected}.*\nsqlvec={re.escape(state)}>\Z")

    def status(self):
        deadline = time.monotonic() + _PATIENCE
        with suppress(pexpect.EOF):
            while True:
                assert time.monotonic() < deadline, f"it does not end:\n{self.text}"
                self._read()
        return self.process.wait()
