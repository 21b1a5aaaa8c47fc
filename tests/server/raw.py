"""The protocol a message at a time, sharing no code with the server."""

import re
import socket
import struct
from contextlib import suppress

from scramp import ScramClient

from tests.server.process import PASSWORD

TLS_REQUEST, GSS_REQUEST = (struct.pack(">iHH", 8, 1234, code) for code in (5679, 5680))


def message(kind, body=b""):
    return kind.encode() + struct.pack(">i", len(body) + 4) + body


def strings(*texts):
    return b"".join(text.encode() + b"\0" for text in texts)


def counted(code, numbers):
    return struct.pack(f">H{len(numbers)}{code}", len(numbers), *numbers)


def fields(values):
    return struct.pack(">H", len(values)) + b"".join(
        b"\xff" * 4 if value is None else struct.pack(">i", len(value)) + value for value in values
    )


def startup(version=(3, 0), **parameters):
    pairs = {"user": "postgres", **parameters}.items()
    body = struct.pack(">HH", *version) + b"".join(strings(*pair) for pair in pairs) + b"\0"
    return message("", body)


def cancel_request(key):
    return message("", struct.pack(">HH", 1234, 5678) + key)


def sasl_start(first, mechanism="SCRAM-SHA-256"):
    return message("p", strings(mechanism) + fields([first.encode()])[2:])


def query(sql):
    return message("Q", strings(sql))


def parse(sql, name="", oids=()):
    return message("P", strings(name, sql) + counted("I", oids))


def bind(*values, statement="", portal="", formats=(), results=()):
    head = strings(portal, statement) + counted("H", formats)
    return message("B", head + fields(values) + counted("H", results))


def describe(what, name=""):
    return message("D", strings(what + name))


def execute(portal="", most=0):
    return message("E", strings(portal) + struct.pack(">i", most))


def close(what, name=""):
    return message("C", strings(what + name))


def copy_data(data):
    return message("d", data)


def binary_copy(rows):
    return b"PGCOPY\n\xff\r\n\0" + bytes(8) + b"".join(map(fields, rows)) + b"\xff\xff"


SYNC, FLUSH, COPY_DONE = message("S"), message("H"), message("c")


def run(sql):
    """By the extended protocol, without a Sync."""
    return parse(sql) + bind() + execute()


def report(body):
    """The fields of an error or a notice."""
    return {part[0]: part[1:] for part in body.decode().split("\0") if part}


def brief(kind, body):
    """One word for a reply, such as "E:23505", "D:1,a" or "C:SELECT 1"."""
    match kind:
        case "E" | "N":
            return f"{kind}:{report(body)['C']}"
        case "C" | "Z":
            return f"{kind}:{body.rstrip(bytes(1)).decode()}"
        case "S":
            return "S:{}={}".format(*body.decode().split("\0"))
        case "T":
            columns = re.findall(rb"([^\0]*)\0(.{18})", body[2:], re.DOTALL)
            facts = ((name.decode(), *struct.unpack(">4xhIhih", rest)) for name, rest in columns)
            return "T:" + ",".join("/".join(map(str, column)) for column in facts)
        case "t":
            return "t:" + ",".join(map(str, struct.unpack(f">2x{len(body) // 4}I", body)))
        case "d" | "G" | "H":
            return f"{kind}:{body.hex()}"
        case "D":
            values, at = [], 2
            while at < len(body):
                length = int.from_bytes(body[at : (at := at + 4)], signed=True)
                values.append(body[at : (at := at + length)] if length >= 0 else b"NULL")
            return "D:" + b",".join(values).decode("latin-1")
    return kind


class RawClient:
    def __init__(self, port, patience=60):
        self.socket = socket.create_connection(("127.0.0.1", port), patience)
        self._file = self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._file.close()
        self.socket.close()

    def send(self, *messages):
        with suppress(ConnectionError):
            self.socket.sendall(b"".join(messages))

    def read(self, size):
        with suppress(ConnectionError):
            return self._file.read(size)
        return b""

    def receive(self):
        """None once the server has hung up."""
        if len(header := self.read(5)) < 5:
            return None
        kind, length = struct.unpack(">ci", header)
        assert kind in b"123ACcDdEGHIKNnRSsTtvZ" and 4 <= length < 2**28, header
        return (kind.decode(), body) if len(body := self.read(length - 4)) == length - 4 else None

    def replies(self, last="Z"):
        """Up to one of the kinds in `last`, or else all."""
        replies = []
        while reply := self.receive():
            replies.append(reply)
            if reply[0] in last:
                break
        return replies

    def ask(self, *messages, last="Z"):
        self.send(*messages)
        return " ".join(brief(*reply) for reply in self.replies(last))

    def log_in(self, password=PASSWORD, **parameters):
        self.send(startup(**parameters))
        self.greeting = self.replies("R")
        if self.greeting[-1][1] != bytes(4):
            scram = ScramClient(["SCRAM-SHA-256"], "anyone", password)
            self.send(sasl_start(scram.get_client_first()))
            scram.set_server_first(self.receive()[1][4:].decode())
            self.send(message("p", scram.get_client_final().encode()))
        self.greeting += self.replies()
        self.key = dict(self.greeting).get("K")
        return self
