"""A sequence as the relation of one row that `SELECT * FROM` it reads."""

from sqlvec.catalog.sequences import SEQUENCE_COLUMNS, read_position
from sqlvec.catalog.system.session import session
from sqlvec.catalog.system_relation import Contents, SystemRelation
from sqlvec.schema import SequenceDef


def as_relation(sequence: SequenceDef) -> SystemRelation:
    """Return the one row that `SELECT * FROM sequence` reads."""

    def read(names: object) -> Contents:
        last, called = read_position(session().workspace, sequence)
        return Contents([(last, 0, called)])

    return SystemRelation(sequence.oid, sequence.schema, sequence.name, SEQUENCE_COLUMNS, read)
