"""From a new connection to a client that has proved that it knows the password."""

import re
import struct
from collections.abc import Callable
from dataclasses import dataclass

from scramp import ScramException, ScramMechanism

from sqlvec import errors
from sqlvec.server import messages
from sqlvec.server.channel import SMALL_MESSAGE, Channel, Hangup, violation
from sqlvec.server.credentials import ALPN, SCRAM, SCRAM_PLUS, Certificate, Password
from sqlvec.types.wire.forms import Unpacker

_CANCEL, _TLS, _GSS = (1234 << 16 | request for request in (5678, 5679, 5680))
_TLS_HANDSHAKE = b"\x16"  # the first byte from a client that does not ask before it starts
_LATEST_MINOR = 2
_OK, _SASL, _SASL_CONTINUE, _SASL_FINAL = 0, 10, 11, 12
_WORD = re.compile(r"(?:\\.|[^\s\\])+", re.DOTALL)

Placer = Callable[[bytes], None]  # it gets the packet that has been read, and may raise `Hangup`


@dataclass(frozen=True)
class Login:
    minor_version: int
    parameters: dict[str, str]

    @property
    def database(self) -> str:
        return self.parameters.get("database") or self.parameters["user"]

    def settings(self) -> dict[str, str]:
        """Return the settings given by name, and those in `options`.

        The latter are spelled `-c name=value` or `--name=value`.
        """
        named = dict(self.parameters)
        if named.pop("replication", "off").lower() not in ("off", "false", "no", "0"):
            raise errors.unsupported("replication")
        settings = {}
        words = (re.sub(r"\\(.)", r"\1", word) for word in _WORD.findall(named.pop("options", "")))
        for word in words:
            name, equals, value = (next(words, "") if word == "-c" else word[2:]).partition("=")
            if not (word.startswith(("-c", "--")) and equals):
                raise errors.SqlSyntaxError(f"invalid command-line argument for server: {word}")
            settings[name.replace("-", "_")] = value
        return settings | {k: v for k, v in named.items() if k not in ("user", "database")}


@dataclass(frozen=True)
class Gate:
    password: Password
    certificate: Certificate | None
    needs_tls: bool
    databases: tuple[str, ...]  # the names that the one database goes by

    def admit(self, channel: Channel, cancel: Callable[[bytes], None], place: Placer) -> Login:
        """Log in a client that knows the password.

        It raises `Hangup` for anyone else, and after passing a request to `cancel`.

        It calls `place` at the last moment when another process could take over: before TLS starts,
        or else once the client is known not to be a cancel request, which must never wait.
        """
        try:
            version, body = self._startup_packet(channel, place)
            if version == _CANCEL:
                cancel(body)
                raise Hangup
            login = self._read_startup(channel, version, Unpacker(body))
            self._authenticate(channel, login.parameters["user"])
        except (struct.error, ValueError):
            raise violation("invalid startup packet or SASL message") from None
        if login.database not in self.databases:
            raise Hangup(self._no_such_database(login))
        return login

    def _no_such_database(self, login: Login) -> errors.Error:
        names = " or ".join(f'"{name}"' for name in self.databases)
        is_default = login.database == login.parameters["user"]
        return errors.InvalidCatalogName(
            f'database "{login.database}" does not exist',
            detail="A client that names no database asks for its user's." if is_default else None,
            hint=f"Connect to {names}, or give the server this name too with --database.",
        )

    def _startup_packet(self, channel: Channel, place: Placer) -> tuple[int, bytes]:
        requests = {_TLS, _GSS}  # each may be made once
        direct = self.certificate if channel.peek() == _TLS_HANDSHAKE else None
        if direct:
            place(b"")
            if channel.start_tls(direct.context) != ALPN:
                # It may be a client of another protocol, which someone has sent here.
                raise violation(f'a direct TLS connection must ask for "{ALPN}" by ALPN')
        while True:
            if not 8 <= (length := int.from_bytes(channel.take(4))) <= SMALL_MESSAGE:
                raise violation("invalid length of startup packet")
            code, body = int.from_bytes(channel.take(4)), channel.take(length - 8)
            if channel.is_encrypted or code == _CANCEL:
                return code, body
            packet = struct.pack(">II", length, code) + body
            if code not in requests:
                place(packet)
                return code, body
            requests.remove(code)
            if code == _TLS and self.certificate:
                place(packet)
                channel.send(b"S")
                channel.start_tls(self.certificate.context)
            else:
                channel.send(b"N")

    def _read_startup(self, channel: Channel, version: int, body: Unpacker) -> Login:
        major, minor = divmod(version, 1 << 16)
        if major != 3:
            raise Hangup(errors.unsupported(f"frontend protocol {major}.{minor}"))
        if self.needs_tls and not channel.is_encrypted:
            refusal = errors.InvalidAuthorizationSpecification
            raise Hangup(refusal("this server requires TLS", hint="Use sslmode=require."))
        parameters = {}
        while name := body.terminated().decode():
            parameters[name] = body.terminated().decode()
        body.end()
        if not parameters.get("user"):
            raise Hangup(errors.InvalidAuthorizationSpecification("no user name was given"))
        extensions = [name for name in parameters if name.startswith("_pq_.")]
        if extensions or minor > _LATEST_MINOR:
            channel.output.append(messages.negotiation(min(minor, _LATEST_MINOR), extensions))
        return Login(minor, {k: v for k, v in parameters.items() if k not in extensions})

    def _authenticate(self, channel: Channel, user: str) -> None:
        binding = self.certificate.binding if self.certificate and channel.is_encrypted else None
        offered = [SCRAM_PLUS, SCRAM] if binding else [SCRAM]
        channel.send(messages.authentication(_SASL, "\0".join([*offered, "", ""]).encode()))
        reply = Unpacker(_sasl_response(channel))
        mechanism, first = reply.terminated().decode(), (reply.field() or b"").decode()
        reply.end()
        if mechanism not in offered:
            raise violation("client selected an invalid SASL authentication mechanism")
        try:
            scram = ScramMechanism(mechanism).make_server(lambda _: self.password.verifier, binding)
            # PostgreSQL ignores the name here and libpq leaves it empty, which scramp refuses.
            # The proof still covers the message as it was sent.
            flag, authorization, bare = first.split(",", 2)
            scram.set_client_first(f"{flag},{authorization},{re.sub('^n=[^,]*', 'n=any', bare)}")
            scram.client_first_bare = bare
            channel.send(messages.authentication(_SASL_CONTINUE, scram.get_server_first().encode()))
            scram.set_client_final(_sasl_response(channel).decode())
            final = scram.get_server_final().encode()
        except ScramException:
            message = f'password authentication failed for user "{user}"'
            raise Hangup(errors.InvalidPassword(message)) from None
        channel.output += messages.authentication(_SASL_FINAL, final), messages.authentication(_OK)


def _sasl_response(channel: Channel) -> bytes:
    kind, body = channel.receive()
    if kind == ord("X"):  # as a client does that has to ask its user for the password
        raise Hangup
    if kind != ord("p"):
        raise violation(f"expected SASL response, got message type {kind}")
    return body
