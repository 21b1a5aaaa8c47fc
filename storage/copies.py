"""Compact copies of a database: as a backup, or to take the place of its file."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import lmdb

from sqlvec import errors
from sqlvec.storage import files, layout
from sqlvec.storage.failures import translate
from sqlvec.storage.overlay import Overlay
from sqlvec.storage.pages import Pages
from sqlvec.storage.transaction import STAGE_BYTES, Transaction

_PARTIAL = ".sqlvec-partial"

Check = Callable[[], None]


class Rewrites(NamedTuple):
    """How a copy differs from its source. The blocks that these replace never enter its file."""

    edits: list[Callable[[Transaction], None]]  # each changes roots in an overlay of the source
    anew: dict[int, Callable[[Transaction], None]]  # by the key of a root, what writes all of it


def back_up(txn: Transaction, destination: str, overwrite: bool, rewrites: Rewrites) -> None:
    """Copy the transaction's snapshot to a file."""
    source, destination = txn.contents().store.path, os.path.realpath(destination)
    folder, name = os.path.split(destination)
    if destination in (source, f"{source}-lock"):
        raise errors.InvalidParameterValue(f'cannot back up database "{source}" onto itself')
    try:
        _require_free(destination, overwrite)
        descriptor, partial = tempfile.mkstemp(_PARTIAL, f"{name[:32]}.", folder)
        os.close(descriptor)
    except OSError as error:
        raise translate(error, destination) from None
    with _discarding(partial, destination):
        with ExitStack() as in_use:
            # Elsewhere a lock cannot tell of a death, or would keep out LMDB and the renaming.
            if os.name == "posix" and not files.network_file_system(folder):
                in_use.enter_context(closing(files.OpenFile(partial, writable=False))).share()
                _remove_abandoned(folder)
            _write_copy(txn, partial, rewrites, lambda: None)
            _require_free(destination, overwrite)
            os.replace(partial, destination)
        files.sync_folder(destination)


@contextmanager
def new_file(destination: str) -> Iterator[str]:
    """Yield a path to make a database at. Once that is closed, it is moved to `destination`."""
    folder = os.path.dirname(destination := os.path.realpath(destination))
    try:
        _require_free(destination, overwrite=False)
        with tempfile.TemporaryDirectory(_PARTIAL, dir=folder) as scratch:
            yield (path := os.path.join(scratch, "db"))
            _require_free(destination, overwrite=False)
            os.replace(path, destination)
        files.sync_folder(destination)
    except OSError as error:
        raise translate(error, destination) from None


def _remove_abandoned(folder: str) -> None:
    """Remove the copies of killed backups. A live one is locked before it is written to."""
    for path in Path(folder).glob(f"*{_PARTIAL}"):
        with suppress(OSError):
            if path.is_file() and path.stat().st_size:
                with closing(files.OpenFile(str(path), writable=False)) as file:
                    if file.take_alone():
                        path.unlink()


def compact(txn: Transaction, rewrites: Callable[[], Rewrites], check: Check) -> None:
    """Put a copy in the file's place, unless another connection has it open now or by then.

    It is also refused if another has committed meanwhile. Nobody is kept out.
    """
    store = txn.contents().store
    if not store.durable:
        return
    txn.begin_writing()
    store.require_alone()  # first, as another's copy may be under way
    txn.release_snapshot()
    store.catch_up(waits=True)
    txn.take_snapshot()
    with _discarding(copy := f"{store.path}-vacuum", store.path):
        with suppress(FileNotFoundError):
            os.unlink(copy)  # a killed process left it
        os.close(os.open(copy, os.O_CREAT | os.O_EXCL, 0o600))
        _copy_access(store.path, copy)
        _write_copy(txn, copy, rewrites(), check)
        txn.replace_file(copy)


def _write_copy(txn: Transaction, path: str, rewrites: Rewrites, check: Check) -> None:
    """Copy a snapshot into an empty file, which is on disk when this returns."""
    folder = os.path.dirname(path)
    with closing(Overlay(txn, None if files.network_file_system(folder) else folder)) as edited:
        for edit in rewrites.edits:
            edit(edited)
        left_out = {layout.HISTORY_ROOT, *rewrites.anew}
        roots = {key: id for key, id in edited.roots.items() if key not in left_out}
        head = layout.Head(edited.next_block, roots, txn.counters)
        used = sum(each.contents().store.guard.pages.metas()[1].size for each in (txn, edited))
        _copy_blocks(head, edited.contents().read, path, 2 * (used + STAGE_BYTES), check)
    if rewrites.anew:
        with closing(Transaction(path, private=True)) as copy:
            copy.start_writing()
            for rewrite in rewrites.anew.values():
                rewrite(copy)
            copy.commit()
    with open(path, "rb+") as file:
        # LMDB may leave it shorter than its pages, or on Windows as long as its map.
        file.truncate(Pages(file, path).metas()[1].size)
        if (store := txn.contents().store).durable:  # a throw-away database has no file to follow
            os.chmod(path, store.permissions())
        files.sync(file.fileno())


def _copy_blocks(
    head: layout.Head, read: layout.Reader, path: str, room: int, check: Check
) -> None:
    """Copy a head's blocks in the order of their keys, which fills every page, verifying each."""
    pending = sorted(layout.reach(read, head.roots.values()), reverse=True)
    with lmdb.open(path, room, subdir=False, lock=False, sync=False, lib_version=0) as env:
        is_whole = False
        while not is_whole:
            with env.begin(write=True) as batch:  # LMDB holds its writes in memory
                size = 0
                while pending and size < STAGE_BYTES:
                    check()
                    framed = read(id := pending.pop())
                    batch.put(layout.block_key(id), framed, append=True)
                    size += len(framed)
                if is_whole := not pending:
                    batch.put(layout.HEAD_KEY, layout.encode_head(head, batch.id()))


def _copy_access(source: str, path: str) -> None:
    files.give_like(os.stat(source), path)
    shutil.copystat(source, path)  # with any access control list


@contextmanager
def _discarding(path: str, shown_as: str) -> Iterator[None]:
    """Remove the file afterwards, unless it has been renamed."""
    try:
        yield
    except (lmdb.Error, OSError) as error:
        raise translate(error, shown_as) from None
    finally:
        with suppress(OSError):
            os.unlink(path)


def _require_free(path: str, overwrite: bool) -> None:
    if not os.path.exists(path):
        return
    if not os.path.isfile(path):
        raise errors.IoError(f'cannot back up to "{path}": it is not a regular file')
    if not overwrite:
        raise errors.DuplicateFile(
            f'file "{path}" already exists', hint="Choose another name, or ask to overwrite it."
        )
    with closing(files.OpenFile(path, writable=False)) as file:
        if not file.take_alone():
            raise errors.ObjectInUse(f'cannot overwrite database "{path}", which is open')
