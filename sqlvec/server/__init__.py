"""PostgreSQL's protocol 3, over the same sessions as the DB-API."""

import os
import socket
from collections.abc import Iterable
from pathlib import PurePath

from sqlvec import errors, models
from sqlvec.extras import import_whole
from sqlvec.server.credentials import Certificate, Password
from sqlvec.server.limits import Limits
from sqlvec.server.listener import Server, addresses_of, is_loopback
from sqlvec.server.login import Gate
from sqlvec.server.supervision import Setup
from sqlvec.session.remote import RemoteSession

__all__ = ["Server", "serve"]

Path = str | os.PathLike[str]


def serve(
    path: Path,
    host: str = "127.0.0.1",
    port: int = 5432,
    *,
    database: str | Iterable[str] = (),
    password: str | None = None,
    tls_cert: Path | None = None,
    tls_key: Path | None = None,
    no_tls: bool = False,
    workers: int | None = 1,
    max_connections: int = Limits.connections,
    max_message_bytes: int = Limits.message_bytes,
    login_timeout: float = Limits.login_seconds,
    idle_timeout: float = Limits.idle_seconds,
) -> Server:
    """Serve the database at `path` from background threads, until the server is closed.

    Port 0 picks a free one. The password is `password`, else SQLVEC_PASSWORD, else one that is
    generated once and kept beside the database. On any address but loopback, clients must use
    TLS, unless `no_tls`. Clients call the database "postgres", or by the file's stem, or by a
    name in `database`. SQL runs in up to `workers` processes, of which this is the first; None
    means one for each core.
    """
    limits = Limits(max_connections, max_message_bytes, login_timeout, idle_timeout)
    processes, shared_models = _processes(workers), models.loaded_names()
    if processes > 1 and shared_models is None:
        raise errors.ConfigFileError(
            "a model from register_model cannot be used by other processes", hint="Use workers=1."
        )
    if os.fsdecode(path) == ":memory:":
        raise errors.ConfigFileError('a server needs a file, which ":memory:" is not')
    if no_tls and (tls_cert or tls_key):
        raise errors.ConfigFileError("TLS is turned off, and yet a certificate or a key is given")
    if tls_key and not tls_cert:
        raise errors.ConfigFileError("a TLS key needs its certificate")
    more = [database] if isinstance(database, str) else database
    names = tuple(dict.fromkeys(["postgres", PurePath(os.fsdecode(path)).stem, *more]))
    addresses = addresses_of(host, port)
    needs_tls = not no_tls and not all(map(is_loopback, addresses))
    if needs_tls and not tls_cert:
        raise errors.ConfigFileError(
            f'"{host}" can be reached from other machines, so it needs TLS',
            hint="Give --tls-cert and --tls-key, or turn TLS off with --no-tls.",
        )
    certificate = Certificate(tls_cert, tls_key) if tls_cert else None
    real_path = os.path.realpath(os.fsdecode(path))
    RemoteSession(real_path).disconnect()  # whatever is wrong with the file is said now
    gate = Gate(Password(password, real_path), certificate, needs_tls, names)
    import_whole("numba")  # so that no client waits for it
    return Server(Setup(real_path, gate, limits, shared_models or []), host, addresses, processes)


def _processes(workers: int | None) -> int:
    if workers is not None and not (isinstance(workers, int) and workers > 0):
        raise errors.InvalidParameterValue(f"workers must be at least 1, not {workers!r}")
    if not hasattr(socket, "send_fds"):  # as on Windows
        if workers not in (None, 1):
            raise errors.unsupported("more than one worker on this system")
        return 1
    from sqlvec.index.jit import cores  # numba is slow to import

    return workers or cores()
