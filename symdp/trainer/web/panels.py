"""The panels that an attempt, its debrief and its replay have in common."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from markupsafe import Markup

from symdp.trainer.web.charts import Trend, trend
from symdp.trainer.web.context import course, language, words

if TYPE_CHECKING:
    from symdp.trainer.entries import Aid, Attempt, Question, State, Step


@dataclass(frozen=True)
class Lesson:
    """As much of an explanation unit as may be shown. What a mode withholds never reaches its page."""

    number: int
    action: str
    why: tuple[str, ...] = ()
    variable: str | None = None
    instead: str | None = None
    why_not: tuple[str, ...] = ()
    asked: bool = False


@dataclass(frozen=True)
class Gauge:
    name: str
    values: list[str]  # in words, step by step
    targets: list[str]
    trend: Trend


@dataclass(frozen=True)
class Process:
    """The picture, and a gauge for each variable."""

    picture: Markup | None
    network_of: str | None  # the action, if the picture is its network
    gauges: list[Gauge]
    lit: str | None
    planned: bool


def correction(attempt: Attempt, step: Step, aid: Aid) -> Lesson | None:
    """What an error brings."""
    if aid == "none" or not step.verdict.error:
        return None
    return _lesson(attempt, step.number, step.state, step.verdict.action, aid == "explanations", asked=False)


def answer(attempt: Attempt, state: State, question: Question) -> Lesson:
    return _lesson(attempt, question.number, state, question.action, question.kind != "what", asked=True)


def _lesson(
    attempt: Attempt, number: int, state: State, instead: str | None, explained: bool, *, asked: bool
) -> Lesson:
    row, left = course().model.encode(state), course().steps_left(number)
    advice = course().adviser.advise(row, left, instead, attempt.level, language())
    unit = advice.unit
    if not explained:
        return Lesson(number, unit.action, asked=asked)
    return Lesson(number, unit.action, unit.why, unit.variable, instead, advice.why_not[1:], asked)


def process(states: Sequence[State], lesson: Lesson | None, plan: Sequence[State] = ()) -> Process:
    """The last of the states, and the way there. A network is drawn only for an action that is explained."""
    wording, pictures, targets = words().wording, course().adviser.pictures, course().task.targets
    lit, action = (lesson.variable, lesson.action) if lesson and lesson.why else (None, None)
    gauges = []
    for variable in course().model.variables:
        name, wanted = variable.name, targets.get(variable.name, ())
        run = [state[name] for state in states]
        said = {value: wording.value(name, value) for value in {*run, *wanted}}
        drawn = trend(variable, run, [state[name] for state in plan], wanted)
        gauges.append(Gauge(name, [said[value] for value in run], [said[value] for value in wanted], drawn))
    picture = (
        Markup(pictures.draw(wording, states[-1], action or "", lit))
        if pictures.schematic or action
        else None
    )
    return Process(picture, None if pictures.schematic else action, gauges, lit, bool(plan))
