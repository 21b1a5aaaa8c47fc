"""Loads a file into a table: all of its rows, or none."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import msgspec

import sqlvec
from sqlvec import errors
from sqlvec.integrations.connections import Database, exists, opened
from sqlvec.integrations.files import tables
from sqlvec.integrations.files.definition import METRICS, Definition, Request, define
from sqlvec.integrations.files.delimited import DelimitedSource
from sqlvec.integrations.files.documents import JsonSource
from sqlvec.integrations.files.loading import loader_for
from sqlvec.integrations.files.names import folded, shortened
from sqlvec.integrations.files.source import Options, Source, is_vector
from sqlvec.integrations.files.streams import (
    FileName,
    Input,
    format_of,
    reading,
)
from sqlvec.integrations.files.suggestion import query_to_try
from sqlvec.integrations.progress import PROGRESS_DELAY, progress_bar

_EMBEDDED_AT_ONCE = 512  # so that the progress bar moves


class Imported(NamedTuple):
    table: str  # as SQL spells it
    rows: int
    columns: dict[str, str]  # the table's, with their types
    statements: list[str]  # that made the table and its indexes, or emptied it
    query: str  # to try
    notes: list[str]  # on what was left out or read in a way that the user should know of


class _Names(msgspec.Struct):
    key: str | list[str] | None
    embed: str | list[str] | None
    types: dict[str, str] | None


def import_file(
    db: Database,
    table: str,
    file: FileName,
    *,
    format: str | None = None,
    append: bool = False,
    replace: bool = False,
    key: str | Sequence[str] | None = None,
    embed: str | Sequence[str] | None = None,
    model: str | None = None,
    index: str | None = "cosine",
    types: Mapping[str, str] | None = None,
    delimiter: str | None = None,
    header: int | None = None,
    skip: Sequence[int] = (),
    quotes: bool | None = None,
    pad: bool = False,
    decimal: str | None = None,
    dates: str | None = None,
    encoding: str = "utf-8",
    raw: bool = False,
    progress: bool = False,
) -> Imported:
    """Load `file` into `table`, which is made, with an index on each vector column, if need be.

    `db` is a connection or the path of a database. A table that has rows needs `append`,
    `replace` or `key`. The options are those of `sqlvec import`; see docs/files.md.
    """
    format = format_of(file, format)
    options = Options(delimiter, header, skip, quotes, pad, decimal, dates, encoding, raw, progress)
    _check_types(options, key=key, embed=embed, types=types)
    _check(options, index, append and replace, bool(model and not embed))
    with ExitStack() as stack:
        source = _source(format, stack.enter_context(reading(file)), options)
        types = {_in_file(source, name): type for name, type in (types or {}).items()}
        key, embed = _each_in_file(source, key), _each_in_file(source, embed)
        embedder = sqlvec.load_model(model) if embed else None
        request = Request(table, append, replace, key, types, embed, embedder, index)
        if isinstance(db, str | os.PathLike) and not os.path.exists(db):
            with sqlvec.connect(":memory:", autocommit=True) as trial:
                define(trial, source, request)  # so that a mistake leaves no empty database
        db = stack.enter_context(opened(db, may_create=True))
        with db.transaction():
            definition = define(db, source, request)
            wanted = _texts_to_embed(db, definition, request)
        for name, embedder in wanted:
            _embed_ahead(source, name, embedder, stack.enter_context(embedder.ahead()))
        with db.transaction():
            if exists(db, definition.table):
                db.execute(f"LOCK TABLE {definition.table} IN SHARE UPDATE EXCLUSIVE MODE")
                definition = define(db, source, request)  # another writer may have come between
            _load(db, source, definition)
            columns = tables.columns_of(db, definition.table)
            query = query_to_try(db, definition.table, columns, METRICS[index or "cosine"])
    named = {column.name: column.type for column in columns}
    statements = definition.before + definition.after
    return Imported(definition.table, source.rows, named, statements, query, source.notes)


def _in_file(source: Source, name: str) -> str:
    """Find the file's column that an option names, by its heading or by its name in a table."""
    headings = {short: long for long, short in shortened(source.names).items()}
    return headings.get(folded(name), folded(name))


def _each_in_file(source: Source, names: str | Sequence[str] | None) -> list[str]:
    listed = [names] if isinstance(names, str) else names or ()
    return list(dict.fromkeys(_in_file(source, name) for name in listed if name))


def _check_types(options: Options, **names: object) -> None:
    try:
        skip = list(options.skip) if isinstance(options.skip, range) else options.skip
        msgspec.convert({**vars(options), "skip": skip}, Options)
        msgspec.convert(names, _Names)
    except msgspec.ValidationError as error:
        raise errors.InvalidParameterValue(f"an option has the wrong type: {error}") from None


def _check(options: Options, index: str | None, is_both: bool, is_idle_model: bool) -> None:
    delimiter = options.delimiter
    for is_wrong, problem in (
        (is_both, "an import cannot both append and replace"),
        (is_idle_model, "a model is of use only with a column to embed"),
        (index not in (None, *METRICS), f"the index is for one of {', '.join(METRICS)}"),
        (options.decimal not in (None, ".", ","), "the decimal mark is a point or a comma"),
        (options.dates not in (None, "dmy", "mdy"), "the order of dates is dmy or mdy"),
        ((options.header or 0) < 0, "the header's line is counted from 1, and 0 means none"),
        (
            delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'),
            "the delimiter is one character, other than a quote or a line's end",
        ),
    ):
        if is_wrong:
            raise errors.InvalidParameterValue(problem)


def _source(format: str, file: Input, options: Options) -> Source:
    if not file.size:
        raise errors.BadCopyFileFormat(f"{file.name} is empty")
    if format in ("csv", "tsv"):
        return DelimitedSource(file, options, "\t" if format == "tsv" else ",")
    if options.delimiter or options.header is not None or options.skip or options.quotes is False:
        message = f"a delimiter, a header, lines to skip and quotes do not apply to {format}"
        raise errors.InvalidParameterValue(message)
    if format == "parquet":
        from sqlvec.integrations.files.parquet import ParquetSource  # it needs an extra

        return ParquetSource(file, options)
    if format == "npy":
        from sqlvec.integrations.files.arrays import ArraySource

        return ArraySource(file, options)
    return JsonSource(file, options, lines=format == "jsonl")


def _texts_to_embed(
    db: sqlvec.Connection, definition: Definition, request: Request
) -> list[tuple[str, Any]]:
    """Return the file's columns that are embedded as they are stored, each with its model."""
    in_file = {column.name: name for name, column in definition.columns.items()}
    is_kept = not any(sql.startswith("DROP") for sql in definition.before)
    wanted = {
        (in_file[each.source], each.model)
        for each in (tables.embeddings_of(db, definition.table) if is_kept else ())
        if each.source in in_file
    }
    wanted.update((name, request.model.name) for name in request.embed)
    return list(dict.fromkeys((name, sqlvec.load_model(model)) for name, model in sorted(wanted)))


def _embed_ahead(source: Source, name: str, model: Any, ahead: Any) -> None:
    """Embed a column before the table is locked, since this is the slow part."""
    with progress_bar(source.options.progress, "Embedding", source.rows, " rows") as bar:
        for batch in source.batches({name: "text"}):
            values = batch.columns[name]
            texts = values.to_pylist() if hasattr(values, "to_pylist") else list(values)
            for start in range(0, len(texts), _EMBEDDED_AT_ONCE):
                some = texts[start : start + _EMBEDDED_AT_ONCE]
                ahead.add([text for text in some if isinstance(text, str)])
                bar.update(len(some))
    if ahead.truncated:
        source.note(
            f'Column "{name}" has {ahead.truncated:,} of {source.rows:,} texts that were truncated '
            f"to the model's {model.max_tokens} tokens to be embedded. They are stored whole."
        )


def _load(db: sqlvec.Connection, source: Source, definition: Definition) -> None:
    table, columns = definition.table, definition.columns
    for sql in definition.before:
        db.execute(sql)
    for name, column in columns.items():
        if is_vector(column.type) and (lists := source.lists(name)) and lists.is_rounded:
            source.note(f'Column "{name}" is a vector, so its numbers were rounded to float32.')
    loader = loader_for(db, table, source, columns, definition.key)
    with progress_bar(source.options.progress, "Importing", source.rows, " rows") as bar:
        for batch in source.batches({name: c.type for name, c in columns.items()}):
            values = {column.name: batch.columns[name] for name, column in columns.items()}
            loader.add(batch._replace(columns=values))
            bar.update(len(batch.places))
        loader.finish()
        bar.set_description("Indexing", refresh=bar.format_dict["elapsed"] > PROGRESS_DELAY)
        for sql in definition.after:
            db.execute(sql)
    for column in columns.values():
        if column.sequence:  # or the next INSERT would draw a number that the file has used
            largest = f"(SELECT max({tables.quoted(db, column.name)}) FROM {table})"
            both = f"{largest} AS largest (n), {column.sequence}"
            sql = f"SELECT setval(?, n) FROM {both} WHERE n >= last_value"
            db.execute(sql, (column.sequence,))
