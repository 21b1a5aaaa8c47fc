"""The database's file among its surroundings: its name, its folder and who else has it open.

Each process that may write holds a shared lock on the file itself for as long as it has it open.
Whoever gets that lock exclusively is therefore alone with the file, under any name.
"""

from __future__ import annotations

import os
import stat
import sys
import weakref
from contextlib import suppress
from pathlib import Path

from sqlvec import errors

if sys.platform != "win32":
    import fcntl

Identity = tuple[int, int]

# Locks and memory maps on these are not shared between machines.
_NETWORK_FILE_SYSTEMS = {
    "afpfs", "afs", "beegfs", "blobfuse", "blobfuse2", "ceph", "ceph-fuse", "cifs", "coda", "davfs",
    "gcsfuse", "gfs2", "glusterfs", "goofys", "gpfs", "gvfsd-fuse", "juicefs", "lustre",
    "mountpoint-s3", "ncpfs", "nfs", "nfs4", "ocfs2", "rclone", "s3fs", "smb3", "smbfs", "sshfs",
    "webdav",
}  # fmt: skip
_MOUNTS = Path("/proc/self/mountinfo")


def identity_of(path: str | int) -> Identity | None:
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_dev, status.st_ino


class OpenFile:
    """Windows needs no lock for this: there, a file that is open cannot be deleted or replaced."""

    def __init__(self, path: str, *, writable: bool) -> None:
        self.path = path
        flags = os.O_RDWR | os.O_CREAT if writable else os.O_RDONLY
        descriptor = os.open(path, flags | getattr(os, "O_BINARY", 0), 0o666)
        self.stream = open(descriptor, "rb", buffering=0)  # noqa: SIM115
        self.forget = weakref.finalize(self, self.stream.close)  # leaves a parent's lock alone
        self.forget.atexit = False
        self.identity = identity_of(descriptor)

    def is_in_place(self) -> bool:
        return identity_of(self.path) == self.identity

    def take_alone(self) -> bool:
        """Whether nobody else has it open. If so, nobody can open it until `share` or `close`."""
        if sys.platform != "win32":
            try:
                fcntl.flock(self.stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self.share()  # the attempt has given up any shared lock
                return False
        return True

    def share(self) -> None:
        if sys.platform != "win32":
            fcntl.flock(self.stream, fcntl.LOCK_SH)

    def close(self) -> None:
        if self.forget.alive and sys.platform != "win32":
            fcntl.flock(self.stream, fcntl.LOCK_UN)  # a new child process may share the descriptor
        self.forget()


def refuse_unsafe(path: str, immutable: bool) -> None:
    """Before anything is created at or beside `path`."""
    status = os.stat(path) if immutable or os.path.exists(path) else None
    if status and not stat.S_ISREG(status.st_mode):
        raise errors.IoError(f'could not use database "{path}": it is not a regular file')
    if immutable:
        return
    if status and status.st_nlink > 1:
        raise errors.ObjectInUse(
            f'database "{path}" has a hard link',
            detail="Writers that reach one file by two names lose each other's commits.",
            hint="Remove the link or copy the file. A symbolic link is safe.",
        )
    if kind := network_file_system(path if status else os.path.dirname(path)):
        raise errors.IoError(
            f'database "{path}" is on a network file system ({kind})',
            detail="Writers on two machines would not see each other's locks, and lose commits.",
            hint="Move it to a local disk, and share it with sqlvec serve. "
            "If nothing writes to it, open it as immutable.",
        )


def network_file_system(path: str) -> str | None:
    """The kind of file system that holds a real path, if it is on the network."""
    if sys.platform == "linux":
        device, kind = os.stat(path).st_dev, ""
        with suppress(OSError):  # /proc may not be mounted
            for line in _MOUNTS.read_bytes().splitlines():
                if line.split()[2] == b"%d:%d" % (os.major(device), os.minor(device)):
                    kind = line.partition(b" - ")[2].split()[0].decode(errors="replace")
    else:
        import psutil

        mounts = psutil.disk_partitions(all=True)
        around = [mount for mount in mounts if Path(path).is_relative_to(mount.mountpoint)]
        mount = max(around, key=lambda each: len(each.mountpoint), default=None)
        if Path(path).drive.startswith("\\\\") or (mount and "remote" in mount.opts.split(",")):
            return "a Windows share"
        kind = mount.fstype if mount else ""
    return kind if kind.removeprefix("fuse.") in _NETWORK_FILE_SYSTEMS else None


def reserve(path: str, size: int) -> None:
    """Give a new file its space: on a full disk, writing to a hole through a map is a signal."""
    if not (os.path.exists(path) and os.path.getsize(path)):
        try:
            with open(path, "ab") as file:
                file.write(bytes(size))
        except OSError:
            with suppress(OSError):
                os.unlink(path)
            raise


def sync_folder(path: str) -> None:
    """Make a file's name as durable as its content."""
    if os.name == "posix":
        folder = os.open(os.path.dirname(path), os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
