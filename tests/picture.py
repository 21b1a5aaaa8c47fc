"""Draw docs/shell.png from a real session: `python -m tests.picture`, with the extra `bench`."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from matplotlib import get_data_path
from PIL import Image, ImageDraw, ImageFont

from tests.terminal import Terminal
from tests.test_tour import ROOT, tour

_SIZE, _LINE, _MARGIN = 26, 34, 28
_PAPER, _INK = "#1b1e24", "#d8dee9"
_COLOURS = {"blue": "#6cb6ff", "green": "#8ddb8c", "magenta": "#dcbdfb", "cyan": "#6bd6d6"}
_COLOURS["brightblack"] = "#768390"


def session(folder):
    importing, opening, query, _ = tour()
    shutil.copytree(ROOT / "examples", Path(folder, "examples"))
    with Terminal(*importing, folder=folder) as terminal:
        assert terminal.status() == 0
    with Terminal(
        *opening, folder=folder, rows=32, columns=96, PROMPT_TOOLKIT_NO_CPR=""
    ) as terminal:
        terminal.type(until="sqlvec=>")
        terminal.type(query.replace("\n", "\r") + "\r", r"rows\).*=>\Z")
        terminal.type("SELECT id, opened, embedding FROM tickets LIMIT 2;\r", r"\(2 rows\).*=>\Z")
        terminal.type("CREATE INDEX ON tickets USING ivfflat (embedding vec", r"vector_l2_ops")
        return terminal.screen, len(terminal.text.splitlines())


def draw(screen, rows):
    fonts = [
        ImageFont.truetype(Path(get_data_path(), "fonts/ttf", f"DejaVuSansMono{face}.ttf"), _SIZE)
        for face in ("", "-Bold")
    ]
    step = fonts[0].getlength("m")
    size = (int(screen.columns * step) + 2 * _MARGIN, rows * _LINE + 2 * _MARGIN)
    pen = ImageDraw.Draw(image := Image.new("RGB", size, _PAPER))
    for row in range(rows):
        for column, cell in sorted(screen.buffer[row].items()):
            x, y = _MARGIN + column * step, _MARGIN + row * _LINE
            ink, paper = (
                usual if colour == "default" else _COLOURS.get(colour, f"#{colour}")
                for colour, usual in ((cell.fg, _INK), (cell.bg, _PAPER))
            )
            pen.rectangle((x, y, x + step, y + _LINE), paper)
            pen.text((x, y + 2), cell.data, ink, fonts[cell.bold])
    return image.quantize(128)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        draw(*session(folder)).save(ROOT / "docs" / "shell.png", optimize=True)
