"""Private memory (RssAnon), which leaves out the pages of mapped files. Only Linux tells it."""

import ctypes
import gc
import os
import select
import subprocess
import sys
from contextlib import suppress
from pathlib import Path


def private_bytes(pid="self"):
    if sys.platform != "linux":
        return None
    status = Path(f"/proc/{pid}/status").read_text()
    return 1024 * int(status.partition("RssAnon:")[2].split()[0])


class PeakMemory:
    """`bytes` is the most by which this process grew inside the block.

    Another process takes the samples, since a build may hold the GIL.
    """

    bytes = _watcher = None

    def __enter__(self):
        if sys.platform == "linux":
            gc.collect()
            with suppress(AttributeError):  # or memory that was freed earlier is reused unseen
                ctypes.CDLL(None).malloc_trim(0)
            command = [sys.executable, "-I", __file__, str(os.getpid())]
            self._watcher = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            self._watcher.stdout.readline()
        return self

    def __exit__(self, *_):
        if self._watcher:
            self.bytes = int(self._watcher.communicate(b"stop")[0])


def _watch(pid):
    start = peak = private_bytes(pid)
    print("ready", flush=True)
    while not select.select([sys.stdin], [], [], 0.02)[0]:
        peak = max(peak, private_bytes(pid))
    print(max(peak, private_bytes(pid)) - start)


if __name__ == "__main__":
    _watch(sys.argv[1])
