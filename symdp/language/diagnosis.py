"""Says what is wrong where the grammar could not go on, and finds where it can start again."""

from __future__ import annotations

import math
from dataclasses import dataclass

from symdp.errors import Problem, did_you_mean
from symdp.language._scanner import Token
from symdp.language.grammar import Group, Section
from symdp.language.report import Report
from symdp.language.scope import is_number
from symdp.model.states import shown

FORMS = {
    "variables": "(variables (name value value ...) ...)",
    "observations": "(observations (name value value ...) ...)",
    "parameters": "(parameters (name 0.5) ...)",
    "action": "action name, then each variable with its table in brackets, then endaction",
    "default": "default, then each variable with its table in brackets, then enddefault",
    "belief": "belief, then each variable with its weights in brackets, then endbelief",
    "dd": "dd name (expression) enddd",
    "reward": "reward (expression), or reward name (expression)",
    "condition": "condition name (expression)",
    "init": "init (expression)",
    "discount": "discount 0.9",
    "horizon": "horizon 40",
    "tolerance": "tolerance 0.001",
    "unnormalised": "unnormalised",
    "unnormalized": "unnormalized",
}
"""How each section is written, by its keyword."""

BRACKETED = ("variables", "observations", "parameters")
_ENDINGS = {block: f"end{block}" for block in ("action", "default", "belief", "dd")}
_OPENING, _CLOSING = ("LPAR", "LSQB"), ("RPAR", "RSQB")
_UNCLOSED = {
    "/": "this comment is never closed: it needs */",
    '"': "this quote is not closed on its line",
    "{": "this { is never closed",
}


@dataclass
class Stuck(Exception):
    """Token `stop` does not fit in the section that starts at token `start`, whose keyword may be missing."""

    tokens: list[Token]
    start: int
    keyword: Token | None
    stop: int

    def next_section(self, text: str) -> int:
        """The first section that starts a line or follows a block, from just before the error on."""
        for at in range(max(self.start + 1, self.stop - 1), len(self.tokens) - 1):
            token, before = self.tokens[at], self.tokens[at - 1]
            if token.text.lower() not in FORMS or token is self.keyword:
                continue
            if before.type in _OPENING:
                if token.text.lower() in BRACKETED and at - 1 > self.start:
                    return at - 1
            elif (
                before.text.lower() in _ENDINGS.values() or text.find("\n", before.offset, token.offset) >= 0
            ):
                return at
        return len(self.tokens) - 1

    def problem(self, report: Report, earlier: list[Section]) -> Problem:
        token, before = self.tokens[self.stop], self.tokens[self.stop - 1]
        here, found = report.at(token.offset), shown(token.text) or "the end of the file"
        if token.type == "UNCLOSED":
            return Problem(_UNCLOSED[token.text], here)
        opened = _still_open(self.tokens[self.start : self.stop])
        if token.type in _CLOSING and not opened:
            return Problem(
                f"this {found} closes nothing", here, "remove it, or add the bracket that it should close"
            )
        if self.keyword is None:
            if token.text.lower() in BRACKETED:
                return Problem(f"{found} goes inside its bracket", here, f"write {FORMS[token.text.lower()]}")
            hint = (
                "a comment starts with //"
                if found.startswith(("#", "%", ";", "--"))
                else did_you_mean(found, FORMS)
            )
            sections = "the sections include (variables ...), action, reward and discount"
            return Problem(f"expected a section, not {found}", here, hint or sections)
        if opened:
            return self._bracket(report, earlier, opened[-1])
        if ending := _ENDINGS.get(self.keyword.text.lower()):
            last = self.tokens[max(self.start + 2, self.stop - 1) : self.stop + 1]
            for word in last:
                name = shown(word.text.lower())
                if name == "end" or (name[:1] == "e" and name != ending and did_you_mean(name, [ending])):
                    return Problem(f"expected {ending}, not {shown(word.text)}", report.at(word.offset))
            if token.type == "$END" or any(word.text.lower() in FORMS for word in last):
                return Problem(f"this {self.keyword.text} has no {ending}", report.at(self.keyword.offset))
        previous = "the brackets" if before.type in ("REPEAT", *_CLOSING) else shown(before.text)
        return Problem(
            f"did not expect {found} after {previous}", here, f"write {FORMS[self.keyword.text.lower()]}"
        )

    def _bracket(self, report: Report, earlier: list[Section], bracket: Token) -> Problem:
        token = self.tokens[self.stop]
        here, found = report.at(token.offset), shown(token.text)
        section = self.tokens[self.start : self.next_section(report.source.text)]
        if token.type == "WORD" and not _still_open(section):
            return Problem(f"expected a bracket, not {found}", here, "a branch is written (value (0.5))")
        end = f"the {found} on line {here.line}, column {here.column}" if found else "the end of the file"
        culprit, extra = _overfull(self.tokens[self.start : self.stop], earlier) or (bracket, None)
        note = f"it is still open at {end}"
        if extra and culprit is not bracket:
            due, outer = report.at(extra.offset), report.at(bracket.offset)
            note = f"it should close before line {due.line}, column {due.column}; "
            note += f"as written, the {bracket.text} on line {outer.line} is still open at {end}"
        return Problem(f"this {culprit.text} is never closed", report.at(culprit.offset), note)


def _still_open(tokens: list[Token]) -> list[Token]:
    opened: list[Token] = []
    for token in tokens:
        if token.type in _OPENING:
            opened.append(token)
        elif token.type in _CLOSING:
            del opened[-1:]
    return opened


@dataclass
class _Open:
    bracket: Token
    head: str
    room: float  # for more inner groups
    room_of_inner: float | None  # where the bracket decides what its inner groups are


def _overfull(section: list[Token], earlier: list[Section]) -> tuple[Token, Token] | None:
    """The first bracket that holds more than its kind can, and the group that is one too many.

    Counting alone blames the outermost bracket for a missing ), which is seldom the one that lacks it.
    """
    declarations = [s for s in earlier if s.keyword.type == "VARIABLES"]
    boolean = any(not s.bracketed for s in declarations)
    variables = {word.text for s in declarations for group in s.each(Group) for word in group.words[:1]}
    opened: list[_Open] = []
    for token, following in zip(section, [*section[1:], section[-1]]):
        if token.type in _CLOSING:
            del opened[-1:]
        if token.type not in (*_OPENING, "REPEAT"):
            continue
        outer = opened[-1] if opened else _Open(token, "", math.inf, None)
        outer.room -= 1
        if outer.room < 0:
            misplaced_test = not boolean and outer.head in variables and len(opened) > 1
            return (opened[-2].bracket, outer.bracket) if misplaced_test else (outer.bracket, token)
        if token.type == "REPEAT":
            continue
        room, inner = math.inf, None
        if following.type.lower() in BRACKETED:
            inner = 0
        elif outer.room_of_inner is not None:
            room = outer.room_of_inner
        elif token.type == "LPAR":
            room, inner = (0, None) if is_number(following) else (2, None) if boolean else (math.inf, 1)
        opened.append(_Open(token, following.text, room, inner))
    return None
