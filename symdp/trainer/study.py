"""The study of the 2007 paper: two groups, five aided attempts and five unaided, and learning curves."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import LinearRegression, fmean, linear_regression
from typing import TYPE_CHECKING, get_args

from symdp.trainer.entries import Aid, Attempt, Group

if TYPE_CHECKING:
    from symdp.trainer.records import Records

GROUPS: tuple[Group, ...] = get_args(Group)
AIDED = 5
TRIALS = 2 * AIDED


def next_trial(group: Group, earlier: Sequence[Attempt]) -> tuple[Group, int, Aid]:
    """The group, number and aid of a trainee's next attempt. After the study comes practice."""
    done = Counter(attempt.study_group for attempt in earlier)
    if group == "practice" or done[group] >= TRIALS:
        return "practice", done["practice"] + 1, "explanations"
    return group, done[group] + 1, group if done[group] < AIDED else "none"


@dataclass(frozen=True)
class Curve:
    """A group's finished attempts as (trial, percentage completed), with their least-squares line."""

    group: Group
    trainees: int
    points: tuple[tuple[int, float], ...]

    @property
    def trend(self) -> LinearRegression | None:
        """None until there are two different trials to draw it through."""
        trials = [trial for trial, _ in self.points]
        return linear_regression(trials, [done for _, done in self.points]) if len(set(trials)) > 1 else None

    def mean(self, *, aided: bool) -> float | None:
        """The mean percentage over the aided trials, or over the others."""
        practice = self.group == "practice"
        chosen = [done for trial, done in self.points if (practice or trial <= AIDED) == aided]
        return fmean(chosen) if chosen else None


def learning_curves(attempts: Iterable[Attempt]) -> dict[Group, Curve]:
    finished = [attempt for attempt in attempts if attempt.outcome]
    curves = {}
    for group in GROUPS:
        own = [attempt for attempt in finished if attempt.study_group == group]
        points = tuple((attempt.trial, 100 * attempt.completion) for attempt in own)
        curves[group] = Curve(group, len({attempt.trainee for attempt in own}), points)
    return curves


@dataclass(frozen=True)
class ErrorTally:
    """The errors made where one variable was the relevant one, or where none was."""

    variable: str | None
    kinds: Counter[str]
    critical: int
    commonest: tuple[str, str]  # the action taken, and the one recommended

    @property
    def count(self) -> int:
        return self.kinds.total()


def commonest_errors(records: Records) -> list[ErrorTally]:
    """Errors by relevant variable, the most frequent first."""
    kinds: defaultdict[str | None, Counter[str]] = defaultdict(Counter)
    choices: defaultdict[str | None, Counter[tuple[str, str]]] = defaultdict(Counter)
    critical: Counter[str | None] = Counter()
    for row in records.error_counts():
        variable = row["relevant"]
        kinds[variable][row["kind"]] += row["count"]
        choices[variable][row["action"], row["recommended"]] += row["count"]
        critical[variable] += row["critical"]
    tallies = (ErrorTally(v, kinds[v], critical[v], choices[v].most_common(1)[0][0]) for v in kinds)
    return sorted(tallies, key=lambda tally: -tally.count)
