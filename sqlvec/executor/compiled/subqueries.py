"""Subqueries in expressions, as loops within the loop of their outer row."""

from sqlvec.executor.compiled.code import CALL
from sqlvec.executor.compiled.generator import OPERATOR, Generator, evaluate
from sqlvec.executor.compiled.placement import is_invariant
from sqlvec.sql.expressions import Subquery, SubqueryKind
from sqlvec.sql.plan import Plan
from sqlvec.sql.tree import free_columns
from sqlvec.types.aggregates.collecting import accumulate_arrays
from sqlvec.types.arrays import stacks


def read_outer_columns(generator: Generator, plan: Plan) -> None:
    """Read what `plan` needs of the current row now, and not once for each of its own rows."""
    for id in sorted(free_columns(plan)):
        generator.column(id)


@evaluate.register
def _subquery(subquery: Subquery, generator: Generator) -> str:
    operators, plan = generator.operators, subquery.plan
    read_outer_columns(generator, plan)
    if subquery.kind is SubqueryKind.ANY:
        result = _any(subquery, generator)
    else:
        result = generator.once(plan, lambda: _value(subquery, generator))
    if not is_invariant(plan):  # batches too run it for one row at a time
        generator.code.earn(OPERATOR * (generator.operators - operators))
    return result


def _value(subquery: Subquery, generator: Generator) -> str:
    code, plan = generator.code, subquery.plan
    if subquery.kind is SubqueryKind.EXISTS:
        found = code.let("False")
        generator.produce(plan, lambda: code.line(f"{found} = True"), (found,))
        return found
    generator.need([column := plan.columns[0]])
    if subquery.kind is SubqueryKind.SCALAR:
        result, found = code.let("None"), code.let("False")

        def take() -> None:
            code.hand_over_if(found)  # the batches raise the error
            code.line(f"{result} = {generator.value(column)}; {found} = True")

        generator.produce(plan, take)
        return result
    values = code.let("[]")
    generator.produce(plan, lambda: code.line(f"{values}.append({generator.value(column)})"))
    if stacks(column.type):
        return code.let(code.call(accumulate_arrays, values), CALL)
    return values


def _any(subquery: Subquery, generator: Generator) -> str:
    """Generate ANY: true if the test is true for some row, else NULL if it is NULL for some."""
    code, plan, test = generator.code, subquery.plan, subquery.test
    assert test is not None
    columns = [column for column in dict.fromkeys(plan.columns) if column.id in free_columns(test)]
    rows = generator.once(plan, lambda: generator.values_of(plan, columns))
    result = code.let("False")

    def compare() -> None:
        value = generator.value(test)
        code.line(f"if {value} is not False: {result} = {value}")

    generator.each(columns, rows, compare, (result,))
    return result
