"""One client's queries, simple and extended, from its login until it leaves."""

import logging
import traceback
from collections.abc import Callable, Mapping, Sequence
from typing import IO, Any, NoReturn, cast

from sqlvec import errors
from sqlvec.server import batches, messages, requests
from sqlvec.server.channel import Channel, Hangup, violation
from sqlvec.server.copying import CopyIn, CopyOut
from sqlvec.server.messages import RowFormat
from sqlvec.server.portals import Parsed, Portal
from sqlvec.session.named import find_statement
from sqlvec.session.remote import RemoteSession
from sqlvec.session.results import Result, Shape
from sqlvec.session.statement import StalePlan, Statement
from sqlvec.session.transaction import OpenCursor
from sqlvec.sql import syntax
from sqlvec.types.wire import decode_text

log = logging.getLogger("sqlvec.server")

_LAST = frozenset(b"QSF")  # of a query's messages
_REPORTED = (
    *("application_name", "client_encoding", "DateStyle", "default_transaction_read_only"),
    *("in_hot_standby", "integer_datetimes", "IntervalStyle", "is_superuser", "search_path"),
    *("server_encoding", "server_version", "session_authorization", "TimeZone"),
    "standard_conforming_strings",
)
_FIRST_ROWS, _BYTES_AT_ONCE = 128, 2**18  # of a result, of which the rest waits unencoded
_MOST_WAITING = 512  # messages, in a pipeline without a Sync or a Flush


def log_fault(error: Exception) -> errors.Error:
    """Log a fault of ours, and return the error to send.

    Its message may quote the client's data, so only its place is logged.
    """
    stack = "".join(traceback.format_tb(error.__traceback__))
    log.error("internal error: %s\n%s", type(error).__name__, stack)
    return errors.InternalFault(f"internal error: {type(error).__name__}")


class Conversation:
    def __init__(self, channel: Channel, session: RemoteSession) -> None:
        self._channel, self._session, self._output = channel, session, channel.output
        self._handlers = _HANDLERS
        self._unnamed: Parsed | None = None
        self._portal: Portal | None = None  # the unnamed one
        self._is_alone = True  # if not, a pipeline's earlier statements have opened a block
        self._text_format: RowFormat | None = None  # the latest
        self._reported: dict[str, str] = {}
        self._reported_values: Mapping[str, Any] | None = None

    def run(self) -> None:
        """Answer messages until `Hangup` is raised."""
        channel, is_answered = self._channel, True
        while True:
            if is_answered:
                body = b""  # which may be large
                self._ready()
            elif len(self._output) > _MOST_WAITING:
                channel.flush()
            kind, body = channel.receive()
            try:
                is_answered = bool(self._handlers[kind](self, body))
            except Exception as error:
                self._fail(error)
                if not (is_answered := kind in _LAST):
                    channel.flush()
                    self._handlers = _UNTIL_SYNC

    def _fail(self, error: Exception) -> None:
        self._session.transaction.fail_statement()
        if self._channel.fate:
            raise Hangup(self._channel.fate)
        if isinstance(error, errors.AdminShutdown):
            raise Hangup(error)
        if not isinstance(error, errors.Error):
            error = log_fault(error)
        self._send_notices()
        self._output.append(messages.error_response(error))

    def _send_notices(self) -> None:
        notices, least = self._session.notices, self._session.settings.values["client_min_messages"]
        for notice in notices if least != "error" else ():
            if least != "warning" or isinstance(notice, errors.Caution):
                self._output.append(messages.notice_response(notice))
        notices.clear()

    def _ready(self) -> None:
        """Say that the next query may come, and wait for it."""
        session, self._is_alone = self._session, True
        if session.settings.values is not self._reported_values:
            self._report_settings()
        if session.transaction.in_block:
            status = (
                messages.IN_FAILED_TRANSACTION
                if session.transaction.has_failed
                else messages.IN_TRANSACTION
            )
        else:
            status, self._portal = messages.IDLE, None
        self._output.append(status)
        self._channel.flush()
        self._channel.await_query()

    def _report_settings(self) -> None:
        settings = self._session.settings
        self._reported_values = settings.values
        for name in _REPORTED:
            if self._reported.get(name) != (value := settings.show(name)):
                self._reported[name] = value
                self._output.append(messages.parameter_status(name, value))

    # Running

    def _run(
        self, statement: Statement, values: Sequence[Any], is_alone: bool, is_last: bool = True
    ) -> Result:
        session = self._session
        if statement.plans:
            result = session.run_unsynced(statement, values, is_alone, is_last)
        else:
            result = self._command(statement, values, is_alone)
        if session.notices:
            self._send_notices()
        return result

    def _command(self, statement: Statement, values: Sequence[Any], is_alone: bool) -> Result:
        match node := statement.node:
            case syntax.Copy(path=None):
                return self._copy(statement, node, is_alone)
            case syntax.Commit() | syntax.Rollback():
                self._portal = None
            case syntax.Fetch() if isinstance(
                portal := self._session.cursors.get(node.name), Portal
            ):
                if portal.binding.statement.plans is None:
                    raise errors.unsupported("FETCH from a portal that is not a query")
                if not portal.has_run:
                    self._start(portal)
        return self._session.run_unsynced(statement, values, is_alone)

    def _copy(self, statement: Statement, node: syntax.Copy, is_alone: bool) -> Result:
        channel, session = self._channel, self._session
        layout = session.copy_layout(node)
        if node.direction == "to":
            self._output.append(messages.copy_response(b"H", layout))
            result = session.run_unsynced(
                statement, (), is_alone, stream=cast(IO[bytes], CopyOut(channel))
            )
            self._output.append(messages.COPY_DONE)
            return result
        channel.send(messages.copy_response(b"G", layout))
        source = CopyIn(channel, session.check_for_interrupt)
        source.receive_ahead()
        session.check_for_interrupt()
        result = session.run_unsynced(statement, (), is_alone, stream=cast(IO[bytes], source))
        source.drain()
        return result

    def _as_text(self, shape: Shape) -> RowFormat:
        if self._text_format is None or self._text_format.shape is not shape:
            self._text_format = RowFormat(shape)
        return self._text_format

    def _send_rows(self, format: RowFormat, result: Result, start: int, stop: int) -> None:
        if stop - start > result.rows_at_once:
            start = self._send_pieces(format, result, start, stop)
        self._output.append(rows := format.rows(result, start, stop))
        if len(rows) > _BYTES_AT_ONCE // 16:
            self._channel.flush()

    def _send_pieces(self, format: RowFormat, result: Result, start: int, stop: int) -> int:
        """Send rows in pieces of about one size, all but the last, and return where that starts.

        A slow reader's rows are then not all encoded at once.
        """
        session, step = self._session, _FIRST_ROWS
        session.is_cancelled = False  # one from before a portal was resumed is out of date
        while (end := min(start + step, result.piece_end(start))) < stop:
            self._channel.send(rows := format.rows(result, start, end))
            if session.is_cancelled and (result.only_read or session.has_open_transaction):
                raise errors.QueryCanceled("canceling statement due to user request")
            start, step = end, min(4 * step, 1 + (end - start) * _BYTES_AT_ONCE // len(rows))
        return start

    # The simple protocol

    def _query(self, body: bytes) -> bool:
        sql, self._unnamed, self._portal = requests.query(body), None, None
        statements = self._session.split(decode_text(sql))
        for number, statement in enumerate(statements, 1):
            result = self._run(statement, (), self._is_alone and len(statements) == 1)
            if number == len(statements):  # before the rows, so a slow reader holds no lock
                self._session.sync()
            if result.shape:
                self._output.append((format := self._as_text(result.shape)).description)
                self._send_rows(format, result, 0, result.count)
            self._output.append(messages.command_complete(result.tag, result.count))
        if not statements:
            self._output.append(messages.EMPTY_QUERY)
            self._session.sync()
        return True

    # The extended protocol

    def _parse(self, body: bytes) -> None:
        name, sql, oids = requests.parse(body)
        session, latest = self._session, self._unnamed
        if not name:
            self._unnamed = None
        statement = session.prepare_described(decode_text(sql), oids)
        if not name:
            is_same = latest and latest.statement is statement
            self._unnamed = latest if is_same else Parsed(statement)
        elif (key := decode_text(name)) in session.statements:
            raise errors.DuplicatePreparedStatement(f'prepared statement "{key}" already exists')
        else:
            session.statements[key] = Parsed(statement)
        self._output.append(messages.PARSE_COMPLETE)

    def _parsed(self, name: bytes) -> Parsed:
        if not name:
            if self._unnamed is None:
                raise errors.InvalidSqlStatementName("unnamed prepared statement does not exist")
            return self._unnamed
        found = find_statement(session := self._session, decode_text(name))
        if type(found.statement.node) is syntax.Fetch:  # it may mean another cursor
            return Parsed(session.describe_again(found.statement))
        return found if isinstance(found, Parsed) else Parsed(found.statement)  # or by PREPARE

    def _portal_like_last(self, body: bytes) -> Portal | None:
        """Read a Bind, if only its values differ from those of its statement's last."""
        name = body[1 : body.find(0, 1)]
        found = (
            self._session.statements.get(name.decode("utf-8", "replace")) if name else self._unnamed
        )
        return found.latest.portal(body) if type(found) is Parsed and found.latest else None

    def _bind(self, body: bytes) -> bool:
        session, channel, name = self._session, self._channel, b""
        if (portal := self._portal_like_last(body)) is None:
            name = (request := requests.bind(body)).portal
            portal = self._parsed(request.statement).bind(request, body)
        may_run = not name and portal.binding.statement.plans and not session.transaction.has_failed
        if not (may_run and (sequel := channel.skip(requests.EXECUTION))):
            self._keep_portal(name, portal)
            return False
        describes, syncs = sequel.groups()
        if not syncs:
            self._execute_pipeline(portal, describes is not None)
            return False
        self._execute_at_once(portal, describes is not None, True)
        if is_synced := session.is_synced:  # if not, the Sync has work, which may fail
            channel.advance(len(syncs))
        return is_synced

    def _keep_portal(self, name: bytes, portal: Portal) -> None:
        """Answer a Bind alone."""
        session, channel = self._session, self._channel
        if not name:
            self._portal = portal
        elif session.cursors.setdefault(key := decode_text(name), portal) is not portal:
            raise errors.DuplicateCursor(f'cursor "{key}" already exists')
        executing, syncing = requests.sequels(name)
        if not channel.is_next(executing):  # so the tables may change before it runs
            session.revalidate(portal.binding.statement)
            if session.transaction.in_block or not channel.is_next(syncing):
                self._read_ahead(portal)
        self._output.append(messages.BIND_COMPLETE)

    def _execute_at_once(self, portal: Portal, describes: bool, is_last: bool) -> None:
        """Answer a Bind with the messages that drivers send right after it.

        Nothing can come between them, so running the statement is what shows its plan to be good.
        """
        binding, output, self._portal = portal.binding, self._output, portal
        output.append(binding.openings[describes])
        try:
            result = self._run(binding.statement, portal.values, self._is_alone, is_last)
        except errors.Error as error:
            if isinstance(error, StalePlan) or error.sqlstate.startswith("42"):
                output.pop()  # PostgreSQL plans at Bind, and so fails there
            raise
        portal.rows, portal.position, portal.has_run = result, result.count, True
        if binding.format:
            self._send_rows(binding.format, result, 0, result.count)
        output.append(messages.command_complete(result.tag, result.count))
        self._is_alone = False

    def _execute_pipeline(self, first: Portal, describes: bool) -> None:
        """Answer a Bind that more may follow. The INSERTs of an `executemany` run as one."""
        session, calls = self._session, [(first, describes)]
        if type(first.binding.statement.node) is syntax.Insert and first.values:
            calls += batches.following(first, self._channel, self._portal_like_last, session)
        if (result := batches.run_together(session, [portal for portal, _ in calls])) is None:
            for portal, describes in calls:
                self._execute_at_once(portal, describes, False)
            return
        self._send_notices()
        complete = messages.command_complete(result.tag, 1)
        for row, (portal, describes) in enumerate(calls):
            self._output.append(portal.binding.openings[describes])
            if format := portal.binding.format:
                self._send_rows(format, result, row, row + 1)
            self._output.append(complete)
            if len(self._output) > _MOST_WAITING:
                self._channel.flush()
        portal.rows, portal.has_run = Result(result.tag, 0, result.shape), True  # none are left
        self._portal, self._is_alone = portal, False

    def _read_ahead(self, portal: Portal) -> None:
        found = self._session.read_ahead(portal.binding.statement, portal.values)
        if isinstance(found, Result):
            portal.rows, portal.has_run = found, True
        else:
            portal.failure = found
        self._send_notices()

    def _cursor(self, name: bytes) -> OpenCursor:
        cursor = self._session.cursors.get(decode_text(name)) if name else self._portal
        if cursor is None:
            self._refuse_after_failure()
            raise errors.InvalidCursorName(f'portal "{decode_text(name)}" does not exist')
        return cursor

    def _refuse_after_failure(self) -> None:
        if self._session.transaction.has_failed:
            self._session.transaction.start_statement()

    def _format_of(self, cursor: OpenCursor) -> RowFormat | None:
        if type(cursor) is Portal and cursor.binding.format:
            return cursor.binding.format
        return self._as_text(cursor.rows.shape) if cursor.rows.shape else None

    def _describe(self, body: bytes) -> None:
        is_portal, name = requests.describe(body)
        if is_portal:
            cursor = self._cursor(name)
            if type(cursor) is Portal and not cursor.has_run:
                self._session.revalidate(cursor.binding.statement)
            format = self._format_of(cursor)
        else:
            statement = self._parsed(name).statement
            if statement.shape:
                self._refuse_after_failure()
            self._output.append(messages.parameter_description(statement.types))
            shape = statement.shape and self._session.revalidate(statement).shape
            format = self._as_text(shape) if shape else None
        self._output.append(format.description if format else messages.NO_DATA)

    def _start(self, portal: Portal) -> None:
        if portal.failure:
            self._refuse_after_failure()
            raise portal.failure
        statement, is_last = portal.binding.statement, self._channel.is_next(b"S")
        portal.rows = self._run(statement, portal.values, self._is_alone, is_last)
        portal.has_run = True

    def _execute(self, body: bytes) -> None:
        name, most = requests.execute(body)
        cursor = self._cursor(name)
        if type(cursor) is Portal and not cursor.has_run:
            if cursor.binding.statement.node is None:
                self._output.append(messages.EMPTY_QUERY)
                return
            self._start(cursor)
        else:
            self._refuse_after_failure()
            if cursor.rows.shape is None:
                message = f'portal "{decode_text(name)}" cannot be run'
                raise errors.ObjectNotInPrerequisiteState(message)
        self._send_result(cursor, self._format_of(cursor), most)

    def _send_result(self, cursor: OpenCursor, format: RowFormat | None, most: int) -> None:
        """Send the cursor's next rows, and no more than `most` if that is above zero."""
        result = cursor.rows
        self._is_alone, count = result.tag in ("COMMIT", "ROLLBACK"), result.count
        if format:
            start = min(cursor.position, count)
            cursor.position = stop = min(start + most, count) if most > 0 else count
            self._send_rows(format, result, start, stop)
            if 0 < most == stop - start:
                self._output.append(messages.PORTAL_SUSPENDED)
                return
            count = stop - start
        self._output.append(messages.command_complete(result.tag, count))

    def _close(self, body: bytes) -> None:
        is_portal, name = requests.close(body)
        if name:
            named = self._session.cursors if is_portal else self._session.statements
            named.pop(decode_text(name), None)
        elif is_portal:
            self._portal = None
        else:
            self._unnamed = None
        self._output.append(messages.CLOSE_COMPLETE)

    def _sync(self, body: bytes) -> bool:
        requests.sync(body)
        self._handlers = _HANDLERS
        self._session.sync()
        return True

    def _flush(self, body: bytes) -> None:
        requests.flush(body)
        self._channel.flush()

    def _terminate(self, body: bytes) -> None:
        raise Hangup

    def _call(self, body: bytes) -> None:
        raise errors.unsupported("the fast-path call of a function, as for large objects,")

    def _ignore(self, body: bytes) -> None:
        """Ignore the rest of a COPY or of a pipeline that has failed."""


class _Handlers(dict[int, Callable[[Conversation, bytes], bool | None]]):
    """What answers each kind of message. It returns true if that has ended a query."""

    def __missing__(self, kind: int) -> NoReturn:
        raise violation(f"invalid frontend message type {kind}")


_HANDLERS = _Handlers(
    {
        ord("Q"): Conversation._query,
        ord("P"): Conversation._parse,
        ord("B"): Conversation._bind,
        ord("D"): Conversation._describe,
        ord("E"): Conversation._execute,
        ord("C"): Conversation._close,
        ord("S"): Conversation._sync,
        ord("H"): Conversation._flush,
        ord("X"): Conversation._terminate,
        ord("F"): Conversation._call,
        **dict.fromkeys(b"dcf", Conversation._ignore),
    }
)
# After an error in the extended protocol.
_UNTIL_SYNC = _Handlers(_HANDLERS | dict.fromkeys(b"QPBDECHF", Conversation._ignore))
