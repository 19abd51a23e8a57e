"""The explanation unit: the advice, a few sentences on why, and the variable to light in the picture.

A sentence gives a variable as a reason only if changing that variable alone changes the advice.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from symdp.explanation.results import Counterfactual, Explanation, Neighbour
from symdp.model import Model
from symdp.render.knowledge import DEFAULT_LEVEL, LEVELS, PLACEHOLDER, Knowledge
from symdp.render.phrases import DEFAULT_LANGUAGE
from symdp.render.wording import Wording

__all__ = ["LEVELS", "Unit", "unit"]

_MOST_CONDITIONS = {"novice": 4, "intermediate": 10}  # in a sentence that someone can still follow


@dataclass(frozen=True)
class Unit:
    """What an operator is told."""

    action: str
    advice: str
    why: tuple[str, ...]  # the reason comes first
    variable: str | None  # to light
    component: str | None  # that it belongs to
    authored: bool  # the reason is the knowledge file's, not a template's

    def __str__(self) -> str:
        return " ".join([self.advice, *self.why])


def unit(
    explanation: Explanation,
    model: Model,
    knowledge: Knowledge | None = None,
    level: str = DEFAULT_LEVEL,
    lang: str = DEFAULT_LANGUAGE,
) -> Unit:
    """The first authored unit that matches and has a text for this reader, or else a filled template."""
    return Reasons(Wording(model, knowledge, lang, level), explanation).unit()


def nearest(words: Wording, key: str, counterfactual: Counterfactual, **parts: str) -> str:
    """A phrase about the nearest state in which something else is best."""
    changes = counterfactual.changes
    if too_long(words, changes):
        return words.say(f"{key}_far", len(changes), other=words.quoted(counterfactual.action), **parts)
    return words.say(
        key, changes=words.situation(changes), other=words.quoted(counterfactual.action), **parts
    )


def too_long(words: Wording, conditions: Mapping[str, object]) -> bool:
    return len(conditions) > _MOST_CONDITIONS.get(words.level, len(conditions))


class Reasons:
    """The sentences that one explanation supports."""

    def __init__(self, words: Wording, explanation: Explanation) -> None:
        self.words, self.say, self.explanation = words, words.say, explanation
        self.action = words.quoted(explanation.action)
        self.lone = len(explanation.q_values) == 1
        self.tied = len(explanation.optimal_actions) > 1
        self.indifferent = self.tied and len(explanation.optimal_actions) == len(explanation.q_values)
        self.flips: dict[str, list[Neighbour]] = {}
        for neighbour in explanation.neighbours:
            if not neighbour.advice_holds:
                self.flips.setdefault(neighbour.variable, []).append(neighbour)
        self.cause = self._cause()

    def unit(self) -> Unit:
        explanation, words = self.explanation, self.words
        written, variable = self._authored()
        opening = [written] if written else [words.purpose(explanation.action)] * (not words.advanced)
        variable = variable or explanation.relevant_variable
        why = [*self._standing(), *opening] if self.lone or self.tied else opening
        why += [*self._reason(bool(written)), *self._guarantee(), *self._outlook(variable, bool(written))]
        component = words.knowledge.variable(variable).component if variable else None
        if words.novice and variable:
            why += self._pointer(variable, component)
        return Unit(
            explanation.action, self._advice(), tuple(filter(None, why)), variable, component, bool(written)
        )

    def _advice(self) -> str:
        action, left = self.words.action(self.explanation.action), self.explanation.steps_left
        return self.say("advice.plain" if left is None else "advice.steps_left", left, action=action)

    def _authored(self) -> tuple[str, str | None]:
        words, state = self.words, self.explanation.state
        for written in words.knowledge.units:
            text = words.sentence(written.texts[words.level])
            if text and written.matches(self.explanation.action, state):
                variable = None if written.variable in self.explanation.excluded else written.variable
                return PLACEHOLDER.sub(lambda name: words.value(name[1], state[name[1]]), text), variable
        return "", None

    def _standing(self) -> Iterator[str]:
        """That there is no choice, or no need to choose."""
        if self.lone:
            yield self.say(
                "advice.only_action" if len(self.words.model.actions) == 1 else "advice.only_allowed"
            )
        elif self.indifferent:
            yield self.say("advice.all_tied")
        else:
            others = [
                self.words.quoted(a) for a in self.explanation.optimal_actions if a != self.explanation.action
            ]
            yield self.say("advice.tied", len(others), others=self.words.some(others))

    def _cause(self) -> str | None:
        """The most relevant variable that alone can change the advice, in a state that can arise."""
        explanation = self.explanation
        if self.lone or self.tied:
            return None  # what displaces one of several best actions is no reason to prefer it
        deciding = {name for name, flips in self.flips.items() if any(flip.reachable for flip in flips)}
        ranked = (explanation.relevant_variable, *explanation.relevance["margin"])
        return next((name for name in ranked if name in deciding), None)

    def _reason(self, written: bool) -> Iterator[str]:
        """What the advice depends on, and the least that would change it."""
        explanation, cause = self.explanation, self.cause
        if cause is not None:
            if not written:
                yield self.say("reason.because", fact=self._fact(cause))
            yield self._flip(cause)
        elif explanation.counterfactual is None:
            if len(self.words.model.actions) > 1:
                kind = "never_worse" if self.tied or self.lone else "nothing"
                yield self.say(f"reason.{kind}", action=self.action, anywhere=self._anywhere())
        else:
            kind = "displaced" if self.tied else "takes_over" if self.lone else "changes"
            if kind == "changes" and len(explanation.counterfactual.changes) > 1:
                yield self.say("reason.firm" if explanation.scope.all_states else "reason.firm_reachable")
            yield nearest(self.words, f"reason.{kind}", explanation.counterfactual, action=self.action)

    def _flip(self, name: str) -> str:
        """What is advised at the nearest other value that changes the advice, and at those like it."""
        model = self.words.model
        index = model.variables[model.variable_index(name)].index
        here, flips = (
            index(self.explanation.state[name]),
            [flip for flip in self.flips[name] if flip.reachable],
        )
        first = min(flips, key=lambda flip: abs(index(flip.setting) - here))
        alike = [flip for flip in flips if flip.action == first.action]
        key = "reason.barred" if all(flip.margin is None for flip in alike) else "reason.changes"
        changes = self.words.clause(name, [flip.setting for flip in alike])
        return self.say(key, changes=changes, action=self.action, other=self.words.quoted(first.action))

    def _guarantee(self) -> Iterator[str]:
        rule, words = self.explanation.rule, self.words
        if not rule.conditions or (words.novice and (self.cause or too_long(words, rule.conditions))):
            return
        kind = "tied" if self.tied else "holds"
        if too_long(words, rule.conditions):
            yield self.say("rule.long", len(rule.conditions))
        elif rule.states == 1 and not words.advanced:
            yield self.say("rule.only_here")
        else:
            yield self.say(
                f"rule.{kind}", action=self.action, conditions=words.situation(self._ordered(rule.conditions))
            )

    def _ordered(self, conditions: Mapping[str, Sequence[str]]) -> dict[str, Sequence[str]]:
        return dict(sorted(conditions.items(), key=lambda condition: condition[0] != self.cause))

    def _outlook(self, lit: str | None, written: bool) -> Iterator[str]:
        """The relevant variable, if it has not been given as the reason."""
        explanation = self.explanation
        name, rule = explanation.relevant_variable, explanation.relevance_rule
        if name is None:
            if self.cause is None and (explanation.counterfactual is None or self.tied or self.lone):
                yield self.say("outlook.none")
            elif not self.words.novice:
                yield self.say(f"outlook.none_{rule}")
        elif name != self.cause and (not written or (name == lit and not self.words.novice)):
            peers = len(explanation.leaders[rule]) - 1
            sentence = self.say(f"outlook.{rule}", fact=self._fact(name), action=self.action)
            if peers:
                sentence += self.say("outlook.peers", peers)
            idle = name not in self.flips and name not in explanation.left_out and explanation.counterfactual
            yield self.say("outlook.idle" if idle else "outlook.plain", sentence=sentence)

    def _pointer(self, variable: str, component: str | None) -> Iterator[str]:
        if component:
            yield self.say("outlook.watch", component=self.words.component(component))
        yield self.words.sentence(self.words.knowledge.variable(variable).about)

    def _fact(self, name: str) -> str:
        return self.words.clause(name, self.explanation.state[name])

    def _anywhere(self) -> str:
        return self.say("scope.every" if self.explanation.scope.all_states else "scope.every_reachable")
