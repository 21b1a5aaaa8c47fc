"""Files of text are read twice: to learn each column's type from all its values, then to load."""

import json
import re
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from sqlvec import errors
from sqlvec.integrations.files.source import (
    WHOLE_TYPES,
    Batch,
    Source,
    family,
    is_text,
    is_vector,
    shown,
)
from sqlvec.integrations.files.spellings import (
    AMOUNT,
    LIST,
    MISSING,
    PLAIN_NUMBER,
    Spelling,
    from_serial,
)
from sqlvec.integrations.files.survey import Survey
from sqlvec.integrations.lists import ListSurvey
from sqlvec.integrations.progress import progress_bar

_NUMBER_TYPES = (*WHOLE_TYPES, "real", "double precision", "numeric")
_ZERO_FRACTION = re.compile(r"(?<=\d)\.0+\Z")
_PADDED = re.compile(r"[0+]\d")
_SHORT_YEAR = re.compile(r"\d\d?[-/]\w+[-/]\d\d(?!\d)")


class TextSource(Source):
    unit = "line"
    commas_are_free = False  # whether something else separates the fields
    expects_decimal_comma = False  # as in the countries that separate them with semicolons

    @abstractmethod
    def cells(self) -> Iterator[Batch]:
        """Return the rows as the file has them."""

    def texts(self, name: str, values: Sequence[Any], type: str | None) -> Sequence[str | None]:
        """Return the values of `cells` as text: for a column of `type`, or else for the survey."""
        return values

    def may_be(self, name: str, spelling: Spelling) -> bool:
        return True

    def survey(self) -> None:
        self.surveys: dict[str, Survey] = {}
        with progress_bar(self.options.progress, "Reading", self.file.size, "B") as bar:
            for columns, lines, _ in self.cells():
                for name, values in columns.items():
                    survey = self.surveys.get(name) or self.surveys.setdefault(name, Survey(name))
                    survey.see(self.texts(name, values, None), lines)
                self.rows += len(lines)
                bar.update(self.file.position - bar.n)
        if not self.rows:
            self.note(f"{self.file.name} has no rows, and so shows no types.")

    def type_of(self, name: str) -> str:
        survey = self.surveys.get(name)
        if not survey or not survey.first or not survey.spellings:
            return "text"
        if not self.may_be(name, survey.spellings[0]):
            return "text"
        if survey.spellings[0] is LIST and is_vector(type := survey.type_as(LIST)):
            return type
        if survey.spellings[0] is AMOUNT:
            line, text = survey.first
            self.note(f'Column "{name}" is text, because {shown(text)} on line {line} has a unit.')
            return "text"
        if survey.spellings[0].kind == "number" and survey.may_be_serial_dates:
            self.note(
                f'If the numbers in column "{name}" are a spreadsheet\'s serial dates, give '
                f'--type "{name}=date" or "{name}=timestamp".'
            )
        if stray := survey.first_stray:
            kind = survey.spellings[0].kind
            self.note(
                f'Column "{name}" is text, because {shown(stray.text)} on line {stray.line} is '
                f"not a {kind}."
            )
            return "text"
        spelling = self._spelling(survey)
        if spelling is None:
            line, text = survey.first_marked or survey.first
            self.note(
                f'Column "{name}" is text. If {shown(text)} on line {line} is a number, name its '
                "decimal mark with --decimal . or --decimal ,"
            )
        return survey.type_as(spelling) if spelling else "text"

    def lists(self, name: str) -> ListSurvey | None:
        survey = self.surveys.get(name)
        return survey.lists if survey and survey.spellings[:1] == [LIST] else None

    def _spelling(self, survey: Survey) -> Spelling | None:
        """Choose, among the spellings that fit, the one that the file means, or None for text."""
        first = survey.spellings[0]
        rivals = [spelling for spelling in survey.spellings if spelling.kind == first.kind]
        if first.kind == "number":
            return self._number_spelling(survey, rivals)
        if not first.style:
            return first
        known = self.options.dates or self._agreed(set(map(_date_order, self.surveys.values())))
        if len(rivals) == 1 and not self.options.dates:
            return first
        if stated := next((rival for rival in rivals if rival.style == known), None):
            return stated
        assert survey.first is not None
        line, text = survey.first
        problem = (
            f"the dates, such as {shown(text)}, are not all in the order {known}"
            if known
            else f"the date {shown(text)} may have its day or its month first"
        )
        raise errors.InvalidDatetimeFormat(
            f"{self.place(line, survey.name)}: {problem}",
            hint=f'Say which with --dates dmy or --dates mdy, or give --type "{survey.name}=text".',
            column=survey.name,
        )

    def _number_spelling(self, survey: Survey, rivals: list[Spelling]) -> Spelling | None:
        styles = {rival.style for rival in rivals}
        if not survey.first_marked:
            return rivals[0]
        known = self.options.decimal or self._decimal_mark(survey)
        known = known or self._agreed(set(map(self._decimal_mark, self.surveys.values())))
        if known in styles:
            return next(rival for rival in rivals if rival.style == known)
        if len(styles) > 1 and self.expects_decimal_comma and rivals[0] is PLAIN_NUMBER:
            line, text = survey.first_marked
            raise errors.InvalidTextRepresentation(
                f"{self.place(line, survey.name)}: the point in {shown(text)} may mark decimals "
                "or thousands",
                hint="Name the decimal mark with --decimal . or --decimal ,",
                column=survey.name,
            )
        return PLAIN_NUMBER if PLAIN_NUMBER in rivals else None

    def _decimal_mark(self, survey: Survey) -> str | None:
        """Return the decimal mark that a column proves.

        Between commas, "1,2" is as likely to be a list.
        """
        styles = {each.style for each in survey.spellings if each.kind == "number"}
        if len(styles) != 1 or survey.first_stray or (mark := styles.pop()) not in survey.marks:
            return None
        is_free = mark == "." or "." in survey.marks or self.commas_are_free
        return mark if is_free else None

    @staticmethod
    def _agreed(findings: set[str | None]) -> str | None:
        found = findings - {None}
        return found.pop() if len(found) == 1 else None

    def batches(self, types: Mapping[str, str]) -> Iterator[Batch]:
        converters = {name: self._converter(name, type) for name, type in types.items()}
        for columns, lines, absent in self.cells():
            converted: dict[str, Any] = {}
            for name, type in types.items():
                cells = self.texts(name, columns.get(name) or [None] * len(lines), type)
                if is_vector(type) or type.endswith("[]"):
                    self._refuse_cut_lists(name, cells, lines)
                converted[name] = converters[name](cells)
            yield Batch(converted, lines, absent)

    def _refuse_cut_lists(
        self, name: str, cells: Sequence[str | None], lines: Sequence[int]
    ) -> None:
        for line, cell in zip(lines, cells, strict=True):
            if cell and ("..." in cell or "…" in cell) and LIST.fits([cell]):
                raise errors.InvalidTextRepresentation(
                    f'{self.place(line, name)}: the vector is cut short with "..."',
                    hint="numpy and pandas abbreviate what they print. Save vector.tolist() "
                    "instead, or use Parquet or .npy.",
                    column=name,
                )

    def _converter(self, name: str, type: str) -> Callable[[Sequence[str | None]], Sequence[Any]]:
        survey = self.surveys.get(name) or Survey(name)
        if odd := survey.first_decomposed:
            self.note(
                f"{self.place(odd.line, name)}: {shown(odd.text)} is not in Unicode's form NFC, so "
                "the same text typed will not equal it. It is stored as it is; see normalize()."
            )
        if is_text(type) or self.is_exact(type):
            return lambda cells: cells
        steps: list[Callable[[str], Any]] = []
        usual = survey.spellings[0].kind if survey.first and survey.spellings else ""
        if is_vector(type) or type.endswith("[]"):
            assert LIST.convert is not None
            steps += [LIST.convert] if usual == "list" or is_vector(type) else []
            if type.endswith("[]"):
                steps.append(_json_elements if type.startswith("json") else _elements)
        elif usual == "number" and type.startswith(("date", "timestamp")):
            steps.append(from_serial)
        elif (usual == "number" and family(type) in _NUMBER_TYPES) or (
            usual.startswith(("date", "timestamp")) and type.startswith(("date", "timestamp"))
        ):
            spelling = self._spelling(survey)
            steps += [spelling.convert] if spelling and spelling.convert else []
            if survey.first and _SHORT_YEAR.match(survey.first.text):
                self.note(f'In column "{name}", years of two digits were read as 1970 to 2069.')
            if type in WHOLE_TYPES and survey.marks:
                steps.append(lambda text: _ZERO_FRACTION.sub("", text))
        odd = survey.first_stray or (None if usual else survey.first)
        if odd and family(type) in _NUMBER_TYPES and _PADDED.match(odd.text):
            self.note(
                f"{self.place(odd.line, name)}: {shown(odd.text)} lost its leading {odd.text[0]}, "
                f"since the column has type {type}."
            )
        # An enum may have the label "NA", so only a type that has a spelling takes it for NULL.
        missing = MISSING if usual or family(type) in _NUMBER_TYPES else {""}
        if missing is MISSING and survey.first_missing:
            line, text = survey.first_missing
            cells = f"{survey.missing:,} cells such as " * (survey.missing > 1)
            self.note(f'In column "{name}", {cells}{shown(text)} on line {line} became NULL.')

        def convert(cells: Sequence[Any]) -> Sequence[Any]:
            cells = [None if cell in missing else cell for cell in cells]
            for step in steps:
                cells = [cell if cell is None else step(cell) for cell in cells]
            return cells

        return convert

    def is_exact(self, type: str) -> bool:
        """Return whether `texts` leaves nothing to convert."""
        return False


def _date_order(survey: Survey) -> str | None:
    """Return the order of day and month that a column proves."""
    styles = {spelling.style for spelling in survey.spellings}
    return styles.pop() if styles in ({"dmy"}, {"mdy"}) else None


def _elements(text: str) -> Any:
    """Return a JSON list as nested lists of text.

    Anything else may be an array as PostgreSQL has it.
    """

    def as_text(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(as_text, value))
        return value if value is None or isinstance(value, str) else json.dumps(value)

    with suppress(ValueError, RecursionError):
        if text.startswith("["):
            return as_text(json.loads(text, parse_float=str, parse_int=str, parse_constant=str))
    if LIST.fits([text]) and text.endswith("]"):  # numpy writes 1. and nan, which JSON lacks
        return [item.strip() for item in text[1:-1].split(",")]
    return text


def _json_elements(text: str) -> Any:
    with suppress(msgspec.DecodeError, RecursionError):
        items = (bytes(item).decode() for item in msgspec.json.decode(text, type=list[msgspec.Raw]))
        return [None if item == "null" else item for item in items]
    return text
