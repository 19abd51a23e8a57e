"""Rules and counterfactuals: what keeps the advice, and what changes it. Both are exact over the scope."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from symdp.diagrams import Diagram
from symdp.diagrams.boxes import fewest_changes, widest_box
from symdp.explanation.relevance import Relevance
from symdp.explanation.results import RULES, Counterfactual, Rule
from symdp.explanation.setting import Row, Setting, locate
from symdp.limits import limits
from symdp.model.states import State
from symdp.solver import Solution


def widest_rule(
    setting: Setting, avoided: Diagram, start: Mapping[int, int], priority: Sequence[int]
) -> tuple[Rule, Diagram]:
    """A rule that `start` meets and no avoided state does, and its states. The last variables go first."""
    box = widest_box(avoided, start, priority[::-1])
    covered = setting.solution.scope & setting.store.cube(box)
    conditions = {setting.names[x]: setting.value_names(x, box[x]) for x in priority if x in box}
    return Rule(conditions, covered.count(range(len(setting.names)))), covered


def nearest_against(setting: Setting, row: Row, a: int, priority: Sequence[int]) -> Counterfactual | None:
    """The nearest state in which an action is not optimal."""
    changes = fewest_changes(setting.not_optimal(a), row, priority)
    if changes is None:
        return None
    advice = setting.advice([changes.get(x, v) for x, v in enumerate(row)])
    return Counterfactual(setting.named(changes), setting.actions[advice])


def nearest_towards(setting: Setting, row: Row, a: int, priority: Sequence[int]) -> Counterfactual | None:
    """The nearest state in which an action is optimal."""
    changes = fewest_changes(setting.optimal(a), row, priority)
    return None if changes is None else Counterfactual(setting.named(changes), setting.actions[a])


def counterfactual(
    solution: Solution,
    state: State | None = None,
    towards: str | None = None,
    *,
    steps_left: int | None = None,
) -> Counterfactual | None:
    """The fewest changes after which the advice is not optimal, or after which the action `towards` is."""
    with limits():
        setting, row = locate(solution, state, steps_left)
        relevance = Relevance(setting, row, setting.by_name)
        if towards is None:
            return nearest_against(setting, row, relevance.advice, relevance.priority(RULES[0]))
        return nearest_towards(
            setting, row, setting.model.action_index(towards), relevance.priority(RULES[0])
        )
