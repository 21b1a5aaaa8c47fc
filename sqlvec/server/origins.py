"""Which column of which table a result column is. Tools that edit a result in place ask."""

from sqlvec.session.results import Shape
from sqlvec.sql import plan as p
from sqlvec.sql.expressions import ColumnRef
from sqlvec.sql.tree import walk

Origin = tuple[int, int]  # the table's oid and the column's number
_COMPUTED = (0, 0)


def origins(shape: Shape) -> list[Origin]:
    if shape.plan is None:
        return [_COMPUTED] * len(shape.types)
    stored: dict[int, Origin] = {}
    renamed: dict[int, int] = {}
    for node in walk(shape.plan):
        if isinstance(node, p.Project):
            for output, value in zip(node.outputs, node.expressions, strict=True):
                if isinstance(value, ColumnRef) and value.id != output.id:
                    renamed[output.id] = value.id
        elif isinstance(node, p.Scan | p.Write):
            numbers = {column.id: column.number for column in node.table.columns}
            row = (
                node.rules.row
                if isinstance(node, p.Write)
                else zip(node.column_ids, node.outputs, strict=True)
            )
            stored |= {ref.id: (node.table.oid, numbers[id]) for id, ref in row if id in numbers}

    def trace(id: int) -> Origin:
        while id in renamed:
            id = renamed[id]
        return stored.get(id, _COMPUTED)

    return [trace(column.id) for column in shape.plan.columns]
