"""The value tree and the policy tree, grown level by level and only as far as asked."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from typing import Generic, Literal, NamedTuple, TypeVar

from symdp.explanation.cells import Cell, PolicyCell, ValueCell, policy_root, value_root
from symdp.explanation.setting import setting_of, whole_number
from symdp.explanation.summaries import Node, Tree
from symdp.limits import limits
from symdp.solver import Solution

MOST_NODES = 20_000

_Cell = TypeVar("_Cell", bound=Cell)


def value_tree(
    solution: Solution,
    depth: int | None = None,
    steps_left: int | None = None,
    *,
    most_nodes: int = MOST_NODES,
) -> Tree:
    """V as a tree whose every test removes the most variance.

    It is cut after `depth` tests, or at the last whole level that keeps it within `most_nodes`.
    """

    def describe(cell: ValueCell, node: Node) -> Node:
        return replace(node, mean=cell.census.mean, low=cell.census.low, high=cell.census.high)

    with limits():
        return _grow(
            "value", value_root(setting_of(solution, steps_left, least=0)), describe, depth, most_nodes
        )


def policy_tree(
    solution: Solution,
    depth: int | None = None,
    steps_left: int | None = None,
    *,
    most_nodes: int = MOST_NODES,
) -> Tree:
    """The optimal actions as a tree whose every test leaves the most states with their branch's commonest.

    It is cut as `value_tree` is.
    """

    def describe(cell: PolicyCell, node: Node) -> Node:
        actions, share = cell.commonest()
        return replace(node, actions=tuple(cell.setting.actions[a] for a in actions), share=share)

    with limits():
        return _grow("policy", policy_root(setting_of(solution, steps_left)), describe, depth, most_nodes)


class _Bud(NamedTuple, Generic[_Cell]):
    """A node that has no children yet."""

    cell: _Cell
    node: Node
    parent: int  # its place in the level above
    part: Fraction  # of the assignments to the variables tested so far, those that lead here


def _sprout(level: list[_Bud[_Cell]]) -> list[_Bud[_Cell]]:
    buds = []
    for place, (cell, _, _, part) in enumerate(level):
        if (x := cell.test) is None:
            continue
        each = part / cell.setting.store.sizes[x]
        for values in cell.branches:
            children = [cell.child(x, v) for v in values]
            states = int(each * sum(child.count for child in children))
            node = Node(cell.setting.value_names(x, values), states)
            buds.append(_Bud(children[0], node, place, each * len(values)))
    return buds


def _grow(
    kind: Literal["value", "policy"],
    root: _Cell,
    describe: Callable[[_Cell, Node], Node],
    depth: int | None,
    most_nodes: int,
) -> Tree:
    setting = root.setting
    depth = len(setting.names) if depth is None else whole_number(depth, "the depth")
    room = whole_number(most_nodes, "the number of nodes", least=1) - 1
    level = [_Bud(root, Node((), root.count), 0, Fraction(1))]
    levels: list[list[tuple[int, Node]]] = []  # cells are let go, since each holds a diagram
    while level:
        grows = len(levels) < depth and (room := room - sum(len(bud.cell.branches) for bud in level)) >= 0
        levels.append([])
        for cell, node, parent, _ in level:
            if cell.test is not None:
                node = replace(node, variable=setting.names[cell.test]) if grows else replace(node, cut=True)
            levels[-1].append((parent, describe(cell, node)))
        level = _sprout(level) if grows else []
    below: dict[int, list[Node]] = {}
    for entries in reversed(levels):
        children, below = below, {}
        for place, (parent, node) in enumerate(entries):
            below.setdefault(parent, []).append(replace(node, children=tuple(children.get(place, ()))))
    complete = not any(node.cut for _, node in levels[-1])
    about = setting.steps_left, setting.scope, setting.solution.error_bound, setting.model
    return Tree(kind, below[0][0], len(levels) - 1, complete, *about)
