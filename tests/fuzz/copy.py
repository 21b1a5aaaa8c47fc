"""What COPY TO writes, in each format and with any options, damaged and given to COPY FROM."""

from io import BytesIO

from tests.fuzz.harness import connect
from tests.fuzz.literals import any_type, sample
from tests.fuzz.mutations import ODDITIES, mutate_bytes, mutate_text, quote

_ENCODINGS = "utf8", "latin1", "win1252", "sjis", "euc_jp", "gb18030", "big5", "utf-16"
_FOR_LOADS = (
    *("ON_ERROR ignore", "ON_ERROR ignore, REJECT_LIMIT 1, LOG_VERBOSITY verbose", "HEADER match"),
    *("DEFAULT 'D'", "FORCE_NULL *", "FORCE_NOT_NULL (c0)", "FREEZE"),
)


def _options(random, format):
    marks = ["DELIMITER", "NULL", *["QUOTE", "ESCAPE"] * (format == "csv")]
    choices = [f"{mark} {quote(random.choice(ODDITIES))}" for mark in marks]
    choices += ["HEADER", f"ENCODING '{random.choice(_ENCODINGS)}'"]
    chosen = [choice for choice in choices if format != "binary" and random.random() < 0.15]
    return ", ".join([f"FORMAT {format}", *chosen])


def _damaged(random, data, format):
    if format == "binary":
        kept = 19 * (random.random() < 0.95)  # the header
        return data[:kept] + mutate_bytes(random, data[kept:])
    if random.random() < 0.2:
        return mutate_bytes(random, data)
    text = mutate_text(random, data.decode(errors="replace"), '\\.\n"\r\n\\N,\t\\x4\\101')
    return text.encode(errors="surrogatepass")


def fuzz(random, trial):
    """Yields after each input."""
    with connect() as db:
        while True:
            types = [any_type(random) for _ in range(random.choice((1, 1, 2, 4)))]
            columns = ", ".join(f"c{n} {type}" for n, type in enumerate(types))
            trial.execute(db, f"DROP TABLE IF EXISTS t; CREATE TEMP TABLE t ({columns})")
            for _ in range(4):
                row = ", ".join(quote(sample(random, type)) for type in types)
                trial.execute(db, f"INSERT INTO t VALUES ({row})")
            for format in ("text", "csv", "binary"):
                options, file = _options(random, format), BytesIO()
                with trial.attempt(db, columns, options):
                    db.cursor().copy(f"COPY t TO STDOUT ({options})", file)
                for _ in range(20 if file.tell() > 21 * (format == "binary") else 0):
                    _load(
                        random,
                        trial,
                        db,
                        columns,
                        options,
                        _damaged(random, file.getvalue(), format),
                    )
                    yield


def _load(random, trial, db, columns, options, data):
    if random.random() < 0.2:
        options += ", " + random.choice(_FOR_LOADS)
    db.execute("BEGIN")
    with trial.attempt(db, columns, options, data):
        db.cursor().copy(f"COPY t FROM STDIN ({options})", BytesIO(data))
        db.cursor().copy("COPY t TO STDOUT", BytesIO())
        db.execute("SELECT * FROM t").fetchall()
    db.rollback()
