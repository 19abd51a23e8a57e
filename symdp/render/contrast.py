"""Why not another action, in words."""

from __future__ import annotations

from collections.abc import Iterator

from symdp.explanation.results import Difference, WhyNot
from symdp.render.layout import Table
from symdp.render.numbers import column, number, percent
from symdp.render.units import nearest
from symdp.render.wording import Wording

_DIFFERENCES = {"novice": 1, "intermediate": 3}


def why_not_sentences(words: Wording, advice: str, why_not: WhyNot, bound: float) -> list[str]:
    """The verdict and its reasons. `bound` is the solution's error bound."""
    names = {"action": words.quoted(advice), "other": words.quoted(why_not.action)}
    verdict = "worse_plainly" if why_not.verdict == "worse" and words.novice else why_not.verdict
    loss = number(why_not.loss or 0.0, 2 * bound, digits=3)
    sentences = [
        words.say("why_not.question", **names),
        words.say(f"why_not.{verdict}", loss=loss, **names),
        *_terms(words, why_not, names["action"]),
    ]
    shown = why_not.differences[: _DIFFERENCES.get(words.level)]
    sentences += [_difference(words, difference, names, first=i == 0) for i, difference in enumerate(shown)]
    if not words.novice and (hidden := len(why_not.differences) - len(shown)):
        sentences.append(words.say("why_not.more_differences", hidden))
    if why_not.verdict in ("worse", "equal") and not why_not.differences:
        sentences.append(words.say("why_not.no_difference"))
    if why_not.verdict in ("worse", "not_allowed"):
        found = why_not.counterfactual
        sentences.append(nearest(words, "why_not.when", found) if found else words.say("why_not.never"))
    return sentences


def why_not_blocks(words: Wording, advice: str, why_not: WhyNot, bound: float) -> Iterator[str | Table]:
    yield " ".join(why_not_sentences(words, advice, why_not, bound))
    if words.novice:
        return
    if len(why_not.terms) > 1 and any(why_not.terms.values()):
        terms = sorted(why_not.terms.items(), key=lambda term: -term[1])
        labels = [words.bare(words.term(name)) for name, _ in terms] + [words.say("why_not.total")]
        amounts = column(
            [*(part for _, part in terms), why_not.loss or 0.0], 2 * bound, digits=3, signed=True
        )
        yield Table.of([words.say("why_not.term"), words.say("why_not.gain")], zip(labels, amounts), "<>")
    yield from _visits(words, why_not, bound)


def _terms(words: Wording, why_not: WhyNot, action: str) -> Iterator[str]:
    if len(why_not.terms) < 2:
        return
    ahead = [name for name, part in why_not.terms.items() if part > 0]
    behind = sorted((name for name, part in why_not.terms.items() if part < 0), key=why_not.terms.__getitem__)
    leading = why_not.leading or ahead
    if not leading:
        return
    key = "trade" if why_not.verdict == "equal" else "outweighs" if behind else "gains"
    if key == "gains" and len(ahead) > len(leading):
        key = "gains_mostly"
    gains, losses = (words.some([words.term(name) for name in names]) for names in (leading, behind))
    yield words.say(f"why_not.{key}", action=action, gains=gains, losses=losses)


def _difference(words: Wording, difference: Difference, names: dict[str, str], first: bool) -> str:
    """The values that the advice makes likelier, whose chances differ by the whole distance."""
    ours, theirs = difference.advised, difference.alternative
    favoured = [value for value, chance in ours.items() if chance > theirs.get(value, 0.0)] or list(ours)
    chances = [percent(sum(each.get(value, 0.0) for value in favoured)) for each in (ours, theirs)]
    key = "likelier" if words.novice or chances[0] == chances[1] else "next" if first else "next_also"
    fact = words.clause(difference.variable, favoured)
    return words.say(f"why_not.{key}", fact=fact, ours=chances[0], theirs=chances[1], **names)


def _visits(words: Wording, why_not: WhyNot, bound: float) -> Iterator[str | Table]:
    visits = [entry for entry in why_not.visits if entry.decisive or words.advanced]
    if visits:
        counts = column(
            [count for entry in visits for count in (entry.advised, entry.alternative)], bound, digits=3
        )
        rows = [
            (
                words.bare(words.term(entry.term)),
                number(entry.value, signed=True),
                *counts[2 * i : 2 * i + 2],
                "*" * (entry.decisive and words.advanced),
            )
            for i, entry in enumerate(visits)
        ]
        heading = [words.say(f"visits.{key}") for key in ("term", "pays", "advice", "alternative")]
        notes = ["discounted" if words.model.discount < 1 else "undiscounted"]
        if any(entry.decisive for entry in visits):
            notes.append("starred" if words.advanced else "enough")
        yield Table.of([*heading, ""], rows, "<>>><", " ".join(words.say(f"visits.{key}") for key in notes))
    if why_not.uncounted:
        yield words.say("visits.uncounted", terms=words.some([words.term(t) for t in why_not.uncounted]))
