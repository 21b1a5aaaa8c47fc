"""Tables and verdicts, printed as they come and kept as Markdown and JSON."""

import json
import os
import platform
import shlex
import time
import traceback
from contextlib import contextmanager
from pathlib import Path

from tabulate import tabulate


def shown(value):
    if isinstance(value, int) or (isinstance(value, float) and abs(value) >= 100):
        return f"{value:,.0f}"
    return f"{value:#.3g}".rstrip(".") if isinstance(value, float) else value or ""


def ratio(numerator, denominator):
    return numerator / denominator if numerator and denominator else None


def _processor():
    cpus = Path("/proc/cpuinfo")
    lines = cpus.read_text().splitlines() if cpus.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


class Report:
    def __init__(self, folder, arguments):
        folder.mkdir(parents=True, exist_ok=True)
        self.stem = folder / time.strftime("%Y%m%d-%H%M%S")
        self.failures = []
        self._markdown, self._records, self._verdicts = [], [], []
        self.note(
            f"`python -m benchmarks {shlex.join(arguments)}` on {_processor()}, "
            f"{os.cpu_count()} cores, {platform.system()}, Python {platform.python_version()}."
        )

    def _add(self, markdown, **record):
        print(markdown, end="\n\n", flush=True)
        self._markdown.append(markdown)
        self._records.append(record)
        self.stem.with_suffix(".md").write_text("\n\n".join(self._markdown) + "\n", "utf-8")
        self.stem.with_suffix(".json").write_text(json.dumps(self._records, indent=1), "utf-8")

    def heading(self, text):
        self._add(f"## {text}", heading=text)

    def note(self, text):
        self._add(text, note=text)

    def listing(self, text):
        self._add(f"```\n{text}\n```", listing=text)

    def picture(self, path, points):
        self._add(f"![{path.stem}]({path.name})", picture=path.name, points=points)

    def table(self, rows):
        """Each row maps headings to values."""
        if rows:
            cells = [{heading: shown(value) for heading, value in row.items()} for row in rows]
            self._add(tabulate(cells, "keys", "github", disable_numparse=True), table=rows)

    def judge(self, target, measured, case=""):
        """Hold a figure to its target, for the next `verdicts`. None is "not measured"."""
        if measured is None:
            verdict = "not measured"
        else:
            verdict = target.must is not None and ("met" if target.is_met(measured) else "MISSED")
        sign = "<=" if target.is_ceiling else ">="
        self._verdicts.append(
            {
                "Target": target.description,
                "Case": case,
                "Measured": measured,
                "Must": None if target.must is None else f"{sign} {target.must:.3g}",
                "Aim": target.aim,
                "Verdict": verdict or None,
            }
        )

    def verdicts(self):
        rows, self._verdicts = self._verdicts, []
        self.table(rows)

    @contextmanager
    def attempt(self, what):
        """A failure inside is reported, and the run goes on."""
        try:
            yield
        except Exception as error:
            traceback.print_exc()
            self.failures.append(what)
            self.note(f"**{what} failed:** {type(error).__name__}: {error}")
