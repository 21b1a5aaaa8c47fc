"""The interactive prompt."""

from prompt_toolkit import PromptSession
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

import sqlvec
from sqlvec.repl.shell import HELP, Quit, Shell, warn

_WORDS = {"quit": "\\q", "exit": "\\q", "help": "\\?"}


def is_finished(text: str) -> bool:
    """Whether Enter should run `text`, and not start another line of it."""
    rest = sqlvec.split_statements(text)[1]
    return not rest or rest.startswith("\\") or text.strip() in _WORDS


def _enter(event: KeyPressEvent) -> None:
    buffer = event.current_buffer
    if is_finished(buffer.text):
        buffer.validate_and_handle()
    else:
        buffer.newline(copy_margin=False)


def interact(shell: Shell, banner: str) -> None:
    """Read and run statements until the user leaves, by raising `Quit`."""
    keys = KeyBindings()
    keys.add("enter")(_enter)
    session: PromptSession[str] = PromptSession(
        multiline=True,
        key_bindings=keys,
        prompt_continuation=lambda width, *_: "-> ".rjust(width),
    )
    print(f"{banner}\n{HELP}\n")
    while True:
        try:
            text = session.prompt("sqlvec=*> " if shell.db.in_transaction else "sqlvec=> ")
        except KeyboardInterrupt:
            continue
        except EOFError:
            raise Quit from None
        try:
            shell.run_text(_WORDS.get(text.strip(), text))
        except KeyboardInterrupt:
            warn("\nERROR:  canceling statement due to user request")
