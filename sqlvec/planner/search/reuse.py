"""Show the distance that a search has computed anyway, rather than read the vectors again."""

from dataclasses import replace

from sqlvec.planner.search import Search
from sqlvec.planner.statistics import Statistics
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.tree import Node, transform, walk


def reuse_searched_distance(plan: p.Plan, _: Statistics) -> p.Plan:
    match plan:
        case p.Project(source=Search(distance=e.Call() as distance) as search) if (
            search.index
            and search.keys
            and distance.function.name != "inner_product"  # an index has its negative
            and any(node == distance for shown in plan.expressions for node in walk(shown))
        ):
            column = e.ColumnRef.new(distance.type, "distance")

            def reuse(node: Node) -> Node:
                return column if node == distance else node

            return replace(
                plan,
                source=replace(search, measured=column),
                expressions=tuple(transform(shown, reuse) for shown in plan.expressions),
            )
    return plan
