"""The interactive prompt. It is shown first, and the engine loads while the user types."""

from __future__ import annotations

import asyncio
import os
import re
import sys
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.auto_suggest import AutoSuggestFromHistory
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.filters import is_searching
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.lexers import DynamicLexer, Lexer, PygmentsLexer
from prompt_toolkit.styles import Style

import sqlvec
from sqlvec.repl.arguments import Quit
from sqlvec.repl.completion import suggest
from sqlvec.repl.render import warn
from sqlvec.repl.script import Script, lines_of, unfinished
from sqlvec.repl.shell import Shell
from sqlvec.repl.vocabulary import Vocabulary, read_vocabulary

_WORDS = {"quit": "\\q", "exit": "\\q", "help": "\\?"}
_POLL_SECONDS = 0.1
_LONGEST_SCANNED = 5000  # characters, for the sign before a line
_FILE_ARGUMENT = re.compile(r"\\(?:(?:ir?|e|cd)\s+|copy\b.*\b(?:from|to)\s+)'?([^\s']*)\Z", re.I)
# The terminal's own colours, which suit both light and dark backgrounds.
_STYLE = {
    "prompt": "bold",
    "pygments.keyword": "ansiblue bold",
    "pygments.name.builtin": "ansicyan",
    "pygments.literal.string": "ansigreen",
    "pygments.literal.number": "ansimagenta",
    "pygments.comment": "ansibrightblack italic",
    "auto-suggestion": "ansibrightblack",
}


def _history() -> History:
    """Open the history of statements.

    Statements can hold secrets, so only their author may read the file.
    """
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    path = Path(os.environ.get("SQLVEC_HISTORY") or Path(state, "sqlvec", "history"))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        os.close(os.open(path, os.O_RDWR | os.O_CREAT, 0o600))
    except OSError:
        return InMemoryHistory()
    return FileHistory(path)


class Prompt(Completer):
    def __init__(self, shell: Shell, background: ThreadPoolExecutor) -> None:
        self._shell, self._background = shell, background
        self._lexer: Lexer | None = None
        self._connecting: Future[None] | None = None
        self._reading: Future[None] | None = None  # of the database's names
        self._known = Vocabulary()
        keys = KeyBindings()
        keys.add("enter", filter=~is_searching)(self._enter)
        keys.add("tab", filter=~is_searching)(self._tab)
        keys.add("escape", "enter")(lambda event: event.current_buffer.newline())
        self._session: PromptSession[str] = PromptSession(
            multiline=True,
            key_bindings=keys,
            prompt_continuation=self._continuation,
            lexer=DynamicLexer(lambda: self._lexer),
            style=Style.from_dict(_STYLE),
            include_default_pygments_style=False,
            history=_history(),
            search_ignore_case=True,
            auto_suggest=AutoSuggestFromHistory(),
            completer=self,
            reserve_space_for_menu=6,
            enable_suspend=True,
        )

    def _start(self) -> Future[None]:
        if self._connecting is None:
            self._connecting = self._background.submit(self._connect)
            self._reading = self._background.submit(self._read_names)
        return self._connecting

    def _on_new_prompt(self) -> None:
        self._session.app.create_background_task(self._follow_loading())

    async def _follow_loading(self) -> None:
        """Redraw the prompt once the engine has loaded, or end it if connecting failed.

        It polls, because each prompt has an event loop of its own, which can close under another
        thread's call: even `invalidate` is not safe from the thread that loads.
        """
        app, connecting = self._session.app, self._start()
        while not connecting.done():
            await asyncio.sleep(_POLL_SECONDS)
            app.invalidate()  # to highlight what is typed, once the lexer is there
        if connecting.exception() and not app.is_done:
            app.exit(result="")  # there is no point in typing on

    def _connect(self) -> None:
        from pygments.lexers.sql import PostgresLexer

        self._lexer = PygmentsLexer(PostgresLexer)
        self._shell.connect()

    def _read_names(self) -> None:
        if self._connecting and not self._connecting.exception():
            with suppress(sqlvec.Error):  # completion is no reason to stop
                self._known = read_vocabulary(self._shell.db)

    def _wait(self) -> None:
        """Wait until the connection is open and idle."""
        self._start().result()
        if self._reading:
            self._reading.result()

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterable[Completion]:
        if file := _FILE_ARGUMENT.search(document.current_line_before_cursor):
            return PathCompleter(expanduser=True).get_completions(Document(file[1]), event)
        if event.completion_requested and self._reading:
            self._reading.exception()
        word, found = suggest(document.text, document.cursor_position, self._known)
        if not event.completion_requested and (len(word) < 2 or word in dict(found)):
            return []
        return [Completion(text, -len(word), display_meta=kind) for text, kind in found]

    def _tab(self, event: KeyPressEvent) -> None:
        """Complete the word or indent, at once, so that keys typed ahead come after it."""
        buffer = event.current_buffer
        if buffer.complete_state:
            buffer.complete_next()
        elif not buffer.document.current_line_before_cursor.strip() and buffer.text:
            buffer.insert_text("    ")
        else:
            asked = CompleteEvent(completion_requested=True)
            found = list(self.get_completions(buffer.document, asked))
            if len(found) == 1:
                buffer.apply_completion(found[0])
            else:
                buffer.start_completion(insert_common_part=True)

    def _enter(self, event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.text.strip() in _WORDS or not unfinished(buffer.text, self._shell.variables):
            buffer.validate_and_handle()
        else:
            buffer.newline(copy_margin=False)

    def _continuation(self, width: int, line: int, is_wrapped: int) -> str:
        if is_wrapped:
            return " " * width
        above = "\n".join(self._session.default_buffer.document.lines[:line])
        sign = unfinished(above, {}) if len(above) < _LONGEST_SCANNED else ""
        return f"{sign or '-'}> ".rjust(width)

    def _state(self) -> str:
        if not self._shell.db.in_transaction:
            return ""
        return "!" if self._shell.has_failed else "*"

    def converse(self) -> None:
        shell, state, pending = self._shell, "", ""
        while True:
            try:
                text = self._session.prompt(
                    [("class:prompt", f"sqlvec={state}> ")],
                    default=pending,
                    pre_run=self._on_new_prompt,
                )
                self._wait()
            except KeyboardInterrupt:
                pending = ""
                continue
            except EOFError:
                self._wait()
                raise Quit from None
            pending = self._run(_WORDS.get(text.strip(), text))
            state = self._state()
            # Inside a transaction a query takes a snapshot, and could not be told from the user's.
            if text and (not state or (state == "*" and shell.may_have_new_names)):
                shell.may_have_new_names = False
                self._reading = self._background.submit(self._read_names)

    def _run(self, text: str) -> str:
        """Give back what is left unfinished."""
        shell = self._shell
        script = Script(lines_of(text), shell.variables)
        try:
            is_done = shell.run(script, finish=False)
        except KeyboardInterrupt:
            shell.check_transaction()
            warn("\nERROR:  canceling statement due to user request")
            return ""
        except (Quit, OSError):
            raise
        except Exception as error:  # a fault of ours should not cost the user the session
            shell.check_transaction()
            warn(f"sqlvec: internal error: {error!r}")
            return ""
        finally:
            if shell.edited:
                self._session.history.append_string(shell.edited)
                shell.edited = ""
        return script.pending.rstrip() if is_done else ""


def interact(shell: Shell, banner: str) -> None:
    """Read and run statements until the user leaves, by raising `Quit`."""
    where = "a throw-away database" if shell.path == ":memory:" else shell.path
    shell.display.text(f"{banner}, on {where}. Type \\? for help, and \\q to quit.\n")
    sys.stdout.flush()
    with ThreadPoolExecutor(1) as background:
        Prompt(shell, background).converse()
