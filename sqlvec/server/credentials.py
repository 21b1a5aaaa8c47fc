"""The server's password and its certificate."""

import os
import secrets
import ssl
import tempfile
from contextlib import suppress
from pathlib import Path

from asn1crypto import pem, x509
from scramp import ScramException, ScramMechanism

from sqlvec import errors
from sqlvec.storage.files import sync

SCRAM, SCRAM_PLUS = "SCRAM-SHA-256", "SCRAM-SHA-256-PLUS"
ALPN = "postgresql"


class Password:
    """The server's password. Only what SCRAM needs to check it is kept."""

    def __init__(self, given: str | None, database: str) -> None:
        password = os.environ.get("SQLVEC_PASSWORD") if given is None else given
        self.file = None
        if password is None:
            self.file = database + "-password"
            password = _kept_password(Path(self.file))
        if not password:
            raise errors.ConfigFileError("the password is empty")
        try:
            self.verifier = ScramMechanism(SCRAM).make_auth_info(password)
        except ScramException:
            raise errors.ConfigFileError(
                "the password has a character that SCRAM does not allow, such as a control"
            ) from None


def _kept_password(path: Path) -> str:
    try:
        if not path.exists():
            _generate(path)
        with path.open(encoding="utf-8") as file:
            status = os.fstat(file.fileno())
            if os.name == "posix" and (status.st_mode & 0o077 or status.st_uid != os.geteuid()):
                raise errors.ConfigFileError(
                    f'the password file "{path}" is open to other users',
                    hint="Delete it to get a new password, or make it yours with mode 600.",
                )
            return file.readline().rstrip("\n")
    except OSError as error:
        message = f'could not use the password file "{path}": {error.strerror}'
        raise errors.ConfigFileError(message) from None
    except UnicodeError:
        raise errors.ConfigFileError(f'the password file "{path}" is not UTF-8') from None


def _generate(path: Path) -> None:
    """Write a new random password to `path`.

    It appears whole and private, and of two servers that start at once the first wins.
    """
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
        print(secrets.token_hex(20), file=draft, flush=True)
        sync(draft.fileno())
        with suppress(FileExistsError):
            os.link(draft.name, path)


class Certificate:
    def __init__(self, chain: str | os.PathLike[str], key: str | os.PathLike[str] | None) -> None:
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)  # TLS 1.2 or later
        # A connection is ended by shutting its input, after which the client is still told why.
        self.context.options |= getattr(ssl, "OP_IGNORE_UNEXPECTED_EOF", 0)
        self.context.set_alpn_protocols([ALPN])
        try:
            self.context.load_cert_chain(chain, key, password="")  # never ask at the terminal
            text = Path(chain).read_text("ascii", "ignore")
        except OSError as error:
            raise errors.ConfigFileError(
                f'could not load the certificate "{chain}" and its key: {error.strerror}',
                hint="Both are PEM files, and the key has no passphrase.",
            ) from None
        self.binding = _channel_binding(text)
        self._files = os.path.abspath(chain), key and os.path.abspath(key)

    def __reduce__(self) -> tuple[object, ...]:
        """Have a worker load the files itself, as a context cannot be pickled."""
        return Certificate, self._files


def _channel_binding(chain: str) -> tuple[str, str] | None:
    """Return what ties a login to the chain's first certificate, or None if nothing can.

    RFC 5929 hashes it as its signature does, and defines nothing for EdDSA, which has no separate
    hash. libpq gives up if it is offered a binding then.
    """
    blocks = pem.unarmor(chain.encode(), multiple=True)
    first = next((der for kind, _, der in blocks if kind == "CERTIFICATE"), b"")
    binding = "tls-server-end-point", chain
    try:
        if x509.Certificate.load(first).signature_algo in ("ed25519", "ed448"):
            return None
        ScramMechanism(SCRAM_PLUS).make_server(print, binding)
    except (ScramException, ValueError):  # an algorithm that they do not know
        return None
    return binding
