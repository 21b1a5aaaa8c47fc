"""The database's file among its surroundings: its name, its folder and who else has it open.

Each process that may write holds a shared lock on the file itself for as long as it has it open.
Whoever gets that lock exclusively is therefore alone with the file, under any name.
"""

from __future__ import annotations

import ctypes
import errno
import os
import stat
import sys
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import partial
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

# Every statement calls this. os.fstat takes twice as long, and hands the GIL to any busy thread.
# Windows, and glibc before 2.33, do not export it.
_fstat = getattr(ctypes.PyDLL(None), "fstat", None) if os.name == "posix" else None
_STAT_BYTES = 256  # more than any system's struct stat


def identity_of(path: str | int) -> Identity | None:
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_dev, status.st_ino


class OpenFile:
    """An open file that knows its identity.

    Windows needs no lock for this: there, a file that is open cannot be deleted or replaced.
    """

    def __init__(self, path: str, *, writable: bool) -> None:
        self.path = path
        flags = os.O_RDWR | os.O_CREAT if writable else os.O_RDONLY
        descriptor = os.open(path, flags | getattr(os, "O_BINARY", 0), 0o666)
        self.stream = open(descriptor, "rb", buffering=0)  # noqa: SIM115
        self.forget = weakref.finalize(self, self.stream.close)  # leaves a parent's lock alone
        self.forget.atexit = False
        status = os.fstat(descriptor)
        self.identity, self.inode = (status.st_dev, status.st_ino), status.st_ino

    def watcher(self) -> Callable[[], object]:
        """Return a call whose value changes when the file does. It is one system call."""
        descriptor = self.stream.fileno()
        if _fstat is None:
            return lambda: ((status := os.fstat(descriptor)).st_mtime_ns, status.st_size)
        buffer = ctypes.create_string_buffer(_STAT_BYTES)
        fill = partial(_fstat, descriptor, ctypes.byref(buffer))
        return lambda: fill() or buffer.raw

    def is_in_place(self) -> bool:
        return identity_of(self.path) == self.identity

    def take_alone(self) -> bool:
        """Return whether nobody else has it open. If so, nobody can until `share` or `close`."""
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
    """Raise if `path` is no safe place for a database, before anything is created there."""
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
    """Return the kind of file system that holds a real path, if it is on the network."""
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


def open_beside(database: str, path: str | Path, flags: int) -> int:
    """Open a side file. One that has to be made is open to whoever the database is open to."""
    flags |= getattr(os, "O_BINARY", 0)
    while True:
        with suppress(FileNotFoundError):
            return os.open(path, flags | getattr(os, "O_NOFOLLOW", 0))
        with suppress(FileExistsError):
            descriptor = os.open(path, flags | os.O_CREAT | os.O_EXCL, 0o666)
            _grant_like(database, descriptor)
            return descriptor


def make_folder_beside(database: str, path: Path) -> None:
    """Make a side folder, unless it exists, for whoever the database is open to."""
    with suppress(FileExistsError):
        path.mkdir()
        if os.name == "posix":
            descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                _grant_like(database, descriptor, is_folder=True)
            finally:
                os.close(descriptor)


def _grant_like(database: str, descriptor: int, is_folder: bool = False) -> None:
    if os.name == "posix":
        with suppress(OSError):  # the file system may have no permissions
            status = os.stat(database)
            mode = status.st_mode & 0o666 | 0o600
            os.chmod(descriptor, mode | (mode & 0o444) >> 2 if is_folder else mode)
            give_like(status, descriptor)


def give_like(status: os.stat_result, file: str | int) -> None:
    """Give a file another's group and owner, as far as this user may."""
    if os.name == "posix":
        with suppress(PermissionError):  # only root may give a file away
            os.chown(file, -1, status.st_gid)
            os.chown(file, status.st_uid, -1)


def sync(descriptor: int) -> None:
    """Flush a file to the disk itself. On macOS, fsync only reaches the disk's cache."""
    if full_sync := os.name == "posix" and getattr(fcntl, "F_FULLFSYNC", None):
        try:
            fcntl.fcntl(descriptor, full_sync)
            return
        except OSError as error:  # a network file system may know only fsync
            if error.errno not in (errno.ENOTSUP, errno.ENOTTY, errno.EINVAL):
                raise
    os.fsync(descriptor)


def sync_folder(path: str) -> None:
    """Make a file's name as durable as its content."""
    if os.name == "posix":
        folder = os.open(os.path.dirname(path), os.O_RDONLY)
        try:
            sync(folder)
        finally:
            os.close(folder)
