"""Which of each node's columns something above it reads.

A scan names all of its table's columns, and batches fetch them on demand. What measures or spills
rows has to know beforehand which will be asked for.
"""

from sqlvec.planner.access import Adaptive, IndexScan
from sqlvec.planner.analysis import column_ids, inputs
from sqlvec.planner.constants import Switch
from sqlvec.planner.search import Search
from sqlvec.schema import SLOT
from sqlvec.sql import plan as p
from sqlvec.sql.tree import children, free_columns

# These read of their inputs only what their expressions name, and what they are asked for.
_BY_NAME = (
    *(p.Filter, p.Project, p.Unnest, p.Join, p.Aggregate, p.Window, p.Distinct, p.Sort, p.Limit),
    *(Adaptive, Switch),
)


class Liveness:
    def __init__(self) -> None:
        self._live: dict[int, tuple[p.Plan, set[int]]] = {}  # by the id() of each node

    def of(self, plan: p.Plan) -> set[int]:
        """Return the ids of the columns that are read. The set grows if more readers are met.

        A node that is not under one seen before is taken to be read in full.
        """
        pending = [] if id(plan) in self._live else [(plan, _results(plan))]
        while pending:
            node, wanted = pending.pop()
            is_new = id(node) not in self._live
            live = self._live.setdefault(id(node), (node, set()))[1]
            if is_new or not wanted <= live:
                live |= wanted
                read = wanted.union(*map(free_columns, children(node)))
                pending += [(x, _read_of(x, node, read)) for x in inputs(node)]
        return self._live[id(plan)][1]


def _results(plan: p.Plan) -> frozenset[int]:
    """Return the columns of a whole plan's result. A write without RETURNING has none."""
    while isinstance(plan, p.With):
        plan = plan.source
    return frozenset() if isinstance(plan, p.Write) else column_ids(plan)


def _read_of(input: p.Plan, node: p.Plan, named: frozenset[int]) -> frozenset[int]:
    """Return the columns that `node` reads of an input, given those that it names or passes on."""
    if isinstance(node, p.Update | p.Delete):
        named |= {node.target.outputs[node.target.column_ids.index(SLOT)].id}
    elif isinstance(node, Search) and _only_scans(input):
        named |= {node.slot.id}
    elif not (isinstance(node, _BY_NAME) or (isinstance(node, p.With) and input is node.source)):
        return column_ids(input)
    return column_ids(input) & named


def _only_scans(plan: p.Plan) -> bool:
    return isinstance(plan.source if isinstance(plan, p.Filter) else plan, p.Scan | IndexScan)
