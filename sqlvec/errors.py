"""One exception class for each SQLSTATE, under the hierarchy of PEP 249."""

from typing import ClassVar, NamedTuple


class Warning(Exception):
    """The warning class that PEP 249 requires.

    Notices are collected on the connection instead of raised.
    """


class Caution(str):
    """A notice that PostgreSQL gives as a WARNING, with the SQLSTATE that goes with it."""

    sqlstate: str

    def __new__(cls, message: str, sqlstate: str = "01000") -> "Caution":
        caution = super().__new__(cls, message)
        caution.sqlstate = sqlstate
        return caution


class Report(Caution):
    """A notice from RAISE, at any level below that of an error."""

    severity: str
    detail: str | None
    hint: str | None
    context: str


class Diagnostic(NamedTuple):
    """The fields of an error report, by psycopg's names. Those that an error lacks are None."""

    sqlstate: str
    message_primary: str
    message_detail: str | None
    message_hint: str | None
    statement_position: str | None
    context: str | None
    schema_name: str | None
    table_name: str | None
    column_name: str | None
    constraint_name: str | None
    severity: str = "ERROR"
    severity_nonlocalized: str = "ERROR"
    datatype_name: str | None = None
    internal_position: str | None = None
    internal_query: str | None = None
    source_file: str | None = None
    source_line: str | None = None
    source_function: str | None = None


class Error(Exception):
    """Any failure. The fields are those of a PostgreSQL error report."""

    sqlstate: ClassVar[str] = "XX000"

    def __init__(
        self,
        message: str,
        *,
        detail: str | None = None,
        hint: str | None = None,
        position: int | None = None,
        schema: str | None = None,
        table: str | None = None,
        column: str | None = None,
        constraint: str | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.detail = detail
        self.hint = hint
        self.position = position  # characters into the statement, counted from 1
        self.schema = schema
        self.table = table
        self.column = column
        self.constraint = constraint
        self.datatype: str | None = None
        self.context: str | None = None  # where it happened, such as the line of a COPY

    @property
    def diag(self) -> Diagnostic:
        """The same fields, as psycopg gives them."""
        position = None if self.position is None else str(self.position)
        texts = self.message, self.detail, self.hint, position, self.context
        names = self.schema, self.table, self.column, self.constraint
        return Diagnostic(self.sqlstate, *texts, *names, datatype_name=self.datatype)

    def __str__(self) -> str:
        extras = (("DETAIL", self.detail), ("HINT", self.hint))
        return self.message + "".join(f"\n{label}:  {text}" for label, text in extras if text)


class InterfaceError(Error):
    """The DB-API was misused, as by fetching from a closed cursor."""

    sqlstate = "24000"


class DatabaseError(Error):
    """The database refused or failed."""


class DataError(DatabaseError):
    """A value is malformed or out of range."""


class OperationalError(DatabaseError):
    """The file, a lock or a limit stood in the way."""


class IntegrityError(DatabaseError):
    """A constraint would be violated."""


class InternalError(DatabaseError):
    """The transaction or the stored data is in a state that does not allow this."""


class ProgrammingError(DatabaseError):
    """The statement is wrong."""


class NotSupportedError(DatabaseError):
    """The statement is valid PostgreSQL, but needs a feature that sqlvec lacks."""


# What a row's values can cause, unlike a cancel, a limit or damage to the file.
ROW_ERRORS = (DataError, ProgrammingError, NotSupportedError)


# fmt: off
class ConnectionDoesNotExist(OperationalError): sqlstate = "08003"
class ConnectionFailure(OperationalError): sqlstate = "08006"
class TransactionResolutionUnknown(OperationalError): sqlstate = "08007"
class ProtocolViolation(OperationalError): sqlstate = "08P01"
class FeatureNotSupported(NotSupportedError): sqlstate = "0A000"
class StackedDiagnosticsAccessedWithoutActiveHandler(DatabaseError): sqlstate = "0Z002"
class CaseNotFound(ProgrammingError): sqlstate = "20000"
class CardinalityViolation(ProgrammingError): sqlstate = "21000"
class DataException(DataError): sqlstate = "22000"
class StringDataRightTruncation(DataError): sqlstate = "22001"
class NumericValueOutOfRange(DataError): sqlstate = "22003"
class NullValueNotAllowed(DataError): sqlstate = "22004"
class ErrorInAssignment(DataError): sqlstate = "22005"
class InvalidDatetimeFormat(DataError): sqlstate = "22007"
class DatetimeFieldOverflow(DataError): sqlstate = "22008"
class InvalidTimeZoneDisplacementValue(DataError): sqlstate = "22009"
class EscapeCharacterConflict(DataError): sqlstate = "2200B"
class InvalidUseOfEscapeCharacter(DataError): sqlstate = "2200C"
class ZeroLengthCharacterString(DataError): sqlstate = "2200F"
class SequenceGeneratorLimitExceeded(DataError): sqlstate = "2200H"
class SubstringError(DataError): sqlstate = "22011"
class DivisionByZero(DataError): sqlstate = "22012"
class InvalidPrecedingOrFollowingSize(DataError): sqlstate = "22013"
class InvalidArgumentForNtileFunction(DataError): sqlstate = "22014"
class IntervalFieldOverflow(DataError): sqlstate = "22015"
class InvalidArgumentForNthValueFunction(DataError): sqlstate = "22016"
class InvalidRegularExpression(DataError): sqlstate = "2201B"
class InvalidArgumentForLogarithm(DataError): sqlstate = "2201E"
class InvalidArgumentForPowerFunction(DataError): sqlstate = "2201F"
class InvalidArgumentForWidthBucketFunction(DataError): sqlstate = "2201G"
class InvalidRowCountInLimitClause(DataError): sqlstate = "2201W"
class InvalidRowCountInResultOffsetClause(DataError): sqlstate = "2201X"
class CharacterNotInRepertoire(DataError): sqlstate = "22021"
class InvalidParameterValue(DataError): sqlstate = "22023"
class InvalidEscapeSequence(DataError): sqlstate = "22025"
class StringDataLengthMismatch(DataError): sqlstate = "22026"
class ArraySubscriptError(DataError): sqlstate = "2202E"
class DuplicateJsonObjectKeyValue(DataError): sqlstate = "22030"
class InvalidArgumentForSqlJsonDatetimeFunction(DataError): sqlstate = "22031"
class InvalidSqlJsonSubscript(DataError): sqlstate = "22033"
class MoreThanOneSqlJsonItem(DataError): sqlstate = "22034"
class NoSqlJsonItem(DataError): sqlstate = "22035"
class NonNumericSqlJsonItem(DataError): sqlstate = "22036"
class SingletonSqlJsonItemRequired(DataError): sqlstate = "22038"
class SqlJsonArrayNotFound(DataError): sqlstate = "22039"
class SqlJsonMemberNotFound(DataError): sqlstate = "2203A"
class SqlJsonNumberNotFound(DataError): sqlstate = "2203B"
class SqlJsonObjectNotFound(DataError): sqlstate = "2203C"
class InvalidTextRepresentation(DataError): sqlstate = "22P02"
class InvalidBinaryRepresentation(DataError): sqlstate = "22P03"
class BadCopyFileFormat(DataError): sqlstate = "22P04"
class UntranslatableCharacter(DataError): sqlstate = "22P05"
class RestrictViolation(IntegrityError): sqlstate = "23001"
class NotNullViolation(IntegrityError): sqlstate = "23502"
class ForeignKeyViolation(IntegrityError): sqlstate = "23503"
class UniqueViolation(IntegrityError): sqlstate = "23505"
class CheckViolation(IntegrityError): sqlstate = "23514"
class InvalidCursorState(InternalError): sqlstate = "24000"
class ActiveSqlTransaction(InternalError): sqlstate = "25001"
class ReadOnlySqlTransaction(InternalError): sqlstate = "25006"
class NoActiveSqlTransaction(InternalError): sqlstate = "25P01"
class InFailedSqlTransaction(InternalError): sqlstate = "25P02"
class IdleInTransactionSessionTimeout(InternalError): sqlstate = "25P03"
class InvalidSqlStatementName(ProgrammingError): sqlstate = "26000"
class TriggeredDataChangeViolation(OperationalError): sqlstate = "27000"
class InvalidAuthorizationSpecification(OperationalError): sqlstate = "28000"
class InvalidPassword(OperationalError): sqlstate = "28P01"
class DependentObjectsStillExist(InternalError): sqlstate = "2BP01"
class InvalidTransactionTermination(InternalError): sqlstate = "2D000"
class FunctionExecutedNoReturnStatement(OperationalError): sqlstate = "2F005"
class InvalidCursorName(ProgrammingError): sqlstate = "34000"
class InvalidSavepointSpecification(OperationalError): sqlstate = "3B001"
class ExternalRoutineInvocationException(OperationalError): sqlstate = "39000"
class InvalidCatalogName(ProgrammingError): sqlstate = "3D000"
class InvalidSchemaName(ProgrammingError): sqlstate = "3F000"
class SerializationFailure(OperationalError): sqlstate = "40001"
class DeadlockDetected(OperationalError): sqlstate = "40P01"
class InsufficientPrivilege(ProgrammingError): sqlstate = "42501"
class SqlSyntaxError(ProgrammingError): sqlstate = "42601"
class InvalidName(ProgrammingError): sqlstate = "42602"
class InvalidColumnDefinition(ProgrammingError): sqlstate = "42611"
class DuplicateColumn(ProgrammingError): sqlstate = "42701"
class AmbiguousColumn(ProgrammingError): sqlstate = "42702"
class UndefinedColumn(ProgrammingError): sqlstate = "42703"
class UndefinedObject(ProgrammingError): sqlstate = "42704"
class DuplicateObject(ProgrammingError): sqlstate = "42710"
class DuplicateAlias(ProgrammingError): sqlstate = "42712"
class DuplicateFunction(ProgrammingError): sqlstate = "42723"
class AmbiguousFunction(ProgrammingError): sqlstate = "42725"
class GroupingError(ProgrammingError): sqlstate = "42803"
class DatatypeMismatch(ProgrammingError): sqlstate = "42804"
class WrongObjectType(ProgrammingError): sqlstate = "42809"
class InvalidForeignKey(ProgrammingError): sqlstate = "42830"
class CannotCoerce(ProgrammingError): sqlstate = "42846"
class UndefinedFunction(ProgrammingError): sqlstate = "42883"
class GeneratedAlways(ProgrammingError): sqlstate = "428C9"
class ReservedName(ProgrammingError): sqlstate = "42939"
class UndefinedTable(ProgrammingError): sqlstate = "42P01"
class UndefinedParameter(ProgrammingError): sqlstate = "42P02"
class DuplicateCursor(ProgrammingError): sqlstate = "42P03"
class DuplicatePreparedStatement(ProgrammingError): sqlstate = "42P05"
class DuplicateSchema(ProgrammingError): sqlstate = "42P06"
class DuplicateTable(ProgrammingError): sqlstate = "42P07"
class AmbiguousParameter(ProgrammingError): sqlstate = "42P08"
class AmbiguousAlias(ProgrammingError): sqlstate = "42P09"
class InvalidColumnReference(ProgrammingError): sqlstate = "42P10"
class InvalidCursorDefinition(ProgrammingError): sqlstate = "42P11"
class InvalidFunctionDefinition(ProgrammingError): sqlstate = "42P13"
class InvalidTableDefinition(ProgrammingError): sqlstate = "42P16"
class InvalidObjectDefinition(ProgrammingError): sqlstate = "42P17"
class IndeterminateDatatype(ProgrammingError): sqlstate = "42P18"
class InvalidRecursion(ProgrammingError): sqlstate = "42P19"
class WindowingError(ProgrammingError): sqlstate = "42P20"
class InsufficientResources(OperationalError): sqlstate = "53000"
class DiskFull(OperationalError): sqlstate = "53100"
class OutOfMemory(OperationalError): sqlstate = "53200"
class TooManyConnections(OperationalError): sqlstate = "53300"
class ConfigurationLimitExceeded(OperationalError): sqlstate = "53400"
class ProgramLimitExceeded(OperationalError): sqlstate = "54000"
class StatementTooComplex(OperationalError): sqlstate = "54001"
class TooManyColumns(OperationalError): sqlstate = "54011"
class ObjectNotInPrerequisiteState(OperationalError): sqlstate = "55000"
class ObjectInUse(OperationalError): sqlstate = "55006"
class CantChangeRuntimeParam(OperationalError): sqlstate = "55P02"
class LockNotAvailable(OperationalError): sqlstate = "55P03"
class UnsafeNewEnumValueUsage(OperationalError): sqlstate = "55P04"
class QueryCanceled(OperationalError): sqlstate = "57014"
class AdminShutdown(OperationalError): sqlstate = "57P01"
class IdleSessionTimeout(OperationalError): sqlstate = "57P05"
class IoError(OperationalError): sqlstate = "58030"
class UndefinedFile(OperationalError): sqlstate = "58P01"
class DuplicateFile(OperationalError): sqlstate = "58P02"
class ConfigFileError(OperationalError): sqlstate = "F0000"
class RaiseException(ProgrammingError): sqlstate = "P0001"
class NoDataFound(ProgrammingError): sqlstate = "P0002"
class TooManyRows(ProgrammingError): sqlstate = "P0003"
class AssertFailure(ProgrammingError): sqlstate = "P0004"
class InternalFault(InternalError): sqlstate = "XX000"
class DataCorrupted(InternalError): sqlstate = "XX001"
# fmt: on


def unsupported(feature: str, position: int | None = None) -> FeatureNotSupported:
    """Return the refusal of valid SQL that is not built, by the feature's name."""
    return FeatureNotSupported(f"{feature} is not supported", position=position)
