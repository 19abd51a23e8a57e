"""Text to sections. After a syntax error, parsing goes on from the next section."""

from __future__ import annotations

import re
from typing import Any

from lark import UnexpectedToken

from symdp.errors import ModelError, Problem, did_you_mean
from symdp.language._scanner import Token, scan
from symdp.language.grammar import KEYWORDS, PARSER, Section
from symdp.language.report import Report, shown
from symdp.limits import checkpoint
from symdp.model.bounds import MOST_NESTING

_SECTIONS = {
    word: name for word, name in KEYWORDS.items() if not word.startswith(("end", "observe", "ordered"))
}
_BRACKETED = {"VARIABLES", "OBSERVATIONS", "PARAMETERS"}
_BLOCKS = {"ACTION", "DEFAULT", "BELIEF", "DD"}
_PARTNERS = {"(": ")", "[": "]"}
_UNCLOSED = {
    "/": "this comment has no */",
    '"': "this quote is not closed on its line",
    "{": "this { has no }",
}
_FORMS = {
    "VARIABLES": "(variables (name value value ...) ...)",
    "OBSERVATIONS": "(observations (name value value ...) ...)",
    "PARAMETERS": "(parameters (name 0.5) ...)",
    "ACTION": "action name, then each variable with its table in brackets, then endaction",
    "DEFAULT": "default, then each variable with its table in brackets, then enddefault",
    "BELIEF": "belief, then each variable with its weights in brackets, then endbelief",
    "DD": "dd name (expression) enddd",
    "REWARD": "reward (expression), or reward name (expression)",
    "CONDITION": "condition name (expression)",
    "INIT": "init (expression)",
    "DISCOUNT": "discount 0.9",
    "HORIZON": "horizon 40",
    "TOLERANCE": "tolerance 0.001",
}


class _Stuck(Exception):
    """Positions among the tokens: where the section starts, its keyword if it has one, and the surprise."""

    def __init__(self, start: int, keyword: Token | None, stop: int) -> None:
        self.start, self.keyword, self.stop = start, keyword, stop


def parse(report: Report, located: bool) -> list[Section]:
    """The sections that are well formed. The others go to the report."""
    text = report.source.text
    tokens = scan(text, MOST_NESTING, located)
    if tokens and tokens[-1].type == "TOO_DEEP":
        message = f"brackets nest deeper than the limit of {MOST_NESTING:,}"
        raise ModelError(Problem(message, report.at(tokens[-1].offset)))
    if "\ufffd" in text:
        for token in (token for token in tokens if "\ufffd" in token.text):
            raise ModelError(
                Problem("this is not UTF-8 text", report.at(token.offset), "save the file as UTF-8")
            )
    tokens.append(Token("$END", "", len(text.rstrip())))
    sections: list[Section] = []
    start, end = 0, len(tokens) - 1
    while start < end:
        try:
            return sections + _sections(tokens, start, end)
        except _Stuck as stuck:
            report.extend([_explain(report, tokens, stuck)])
            sections += _sections(tokens, start, stuck.start)
            start = _next_section(text, tokens, stuck)
            report.skipped.update(token.text for token in tokens[stuck.start : start + 1])
    return sections


def _sections(tokens: list[Token], start: int, end: int) -> list[Section]:
    feed: Any = PARSER.parse_interactive("", "model").parser_state.feed_token
    at, section, keyword = start, start, None
    try:
        for at in range(start, end):
            token = tokens[at]
            if not at % 4096:
                checkpoint()
            if (word := token.text.lower()) in KEYWORDS:
                token.type = KEYWORDS[word]
                try:
                    feed(token)
                except UnexpectedToken:
                    token.type = "WORD"
                else:
                    if word in _SECTIONS:
                        bracketed = token.type in _BRACKETED and at > start and tokens[at - 1].type == "LPAR"
                        section, keyword = at - bracketed, token
                    continue
            feed(token)
        at = end
        sections: list[Section] = feed(Token("$END", "", 0), True)
    except UnexpectedToken as surprise:
        if "DISCOUNT" in surprise.expected and _is_whole(tokens, section, at):
            raise _Stuck(at, None, at) from None
        if at > start and tokens[at - 1].type == "LPAR" and _is_whole(tokens, section, at - 1):
            raise _Stuck(at - 1, None, at) from None
        raise _Stuck(section, keyword, at) from None
    return sections


def _is_whole(tokens: list[Token], start: int, end: int) -> bool:
    """Whether the tokens, whose keywords are already marked, are complete sections."""
    feed: Any = PARSER.parse_interactive("", "model").parser_state.feed_token
    try:
        for token in tokens[start:end]:
            feed(token)
        feed(Token("$END", "", 0), True)
    except UnexpectedToken:
        return False
    return True


def _next_section(text: str, tokens: list[Token], stuck: _Stuck) -> int:
    """The first section keyword that starts a line, from just before the error on."""
    for at in range(max(stuck.start + 1, stuck.stop - 1), len(tokens) - 1):
        token, before = tokens[at], tokens[at - 1]
        if token.text.lower() in _SECTIONS and token is not stuck.keyword:
            if before.type == "LPAR" and _SECTIONS[token.text.lower()] in _BRACKETED and at - 1 > stuck.start:
                return at - 1
            if before.text not in _PARTNERS or before.type == "REPEAT":
                if before.text.lower().startswith("end") or "\n" in text[before.offset : token.offset]:
                    return at
    return len(tokens) - 1


def _explain(report: Report, tokens: list[Token], stuck: _Stuck) -> Problem:
    token, keyword = tokens[stuck.stop], stuck.keyword
    here, found = report.at(token.offset), shown(token.text) or "the end of the file"
    if token.type == "UNCLOSED":
        return Problem(_UNCLOSED[token.text], here)
    opened = _open_brackets(tokens[stuck.start : stuck.stop])
    if (
        token.type in ("RPAR", "RSQB")
        and not opened
        and (keyword is None or tokens[stuck.stop - 1].type != "WORD")
    ):
        return Problem(
            f"this {found} closes nothing", here, "remove it, or look for a missing bracket before it"
        )
    if keyword is None:
        if token.text.startswith(("#", "%", ";", "--")):
            return Problem(f"expected a section, not {found}", here, "a comment starts with //")
        if _SECTIONS.get(token.text.lower()) in _BRACKETED:
            return Problem(f"{found} goes inside its bracket", here, f"write {_FORMS[token.text.upper()]}")
        hint = did_you_mean(found, _SECTIONS) or "such as (variables ...), action, reward or discount"
        return Problem(f"expected a section, not {found}", here, hint)
    if opened:
        return _bracket_problem(report, tokens, stuck, opened)
    if keyword.type in _BLOCKS:
        ending = f"end{keyword.type.lower()}"
        body = tokens[stuck.start + 2 : stuck.stop + 1]
        for word in body[-2:]:
            if word.type == "WORD" and did_you_mean(shown(word.text), [ending]) and word.text[:1] in "eE":
                if word.text.lower() != ending:
                    return Problem(f"expected {ending}, not {shown(word.text)}", report.at(word.offset))
        if token.type == "$END" or any(word.text.lower() in _SECTIONS for word in body[-2:]):
            return Problem(f"this {keyword.text} has no {ending}", report.at(keyword.offset))
    before = tokens[stuck.stop - 1]
    return Problem(
        f"did not expect {found} after {shown(before.text) if before.type != 'REPEAT' else 'the brackets'}",
        here,
        f"write {_FORMS[keyword.type]}" if keyword.type in _FORMS else "",
    )


def _open_brackets(tokens: list[Token]) -> list[Token]:
    opened: list[Token] = []
    for token in tokens:
        if token.type in ("LPAR", "LSQB"):
            opened.append(token)
        elif token.type in ("RPAR", "RSQB"):
            del opened[-1:]
    return opened


def _bracket_problem(report: Report, tokens: list[Token], stuck: _Stuck, opened: list[Token]) -> Problem:
    token, bracket = tokens[stuck.stop], opened[-1]
    here, found = report.at(token.offset), shown(token.text)
    rest = tokens[stuck.start : _next_section(report.source.text, tokens, stuck)]
    if token.type not in ("RPAR", "RSQB", "$END") and not _open_brackets(rest):
        return Problem(f"expected a bracket, not {found}", here, "a branch is written (value (0.5))")
    if token.type == "$END":
        note = "it is still open at the end of the file"
    else:
        note = f"it is still open at the {found} on line {here.line}, column {here.column}"
    if (culprit := _overfull(report, tokens, bracket)) is not None:
        note += f"; the {_PARTNERS[bracket.text]} may be missing before line {report.at(culprit).line}"
    return Problem(f"this {bracket.text} is never closed", report.at(bracket.offset), note)


def _overfull(report: Report, tokens: list[Token], bracket: Token) -> int | None:
    """Where a line is first indented no deeper than a bracket, inside the given one, that it is still in."""
    text, opened = report.source.text, [bracket]
    line_start = re.compile(r"\n([ \t]*)\Z")

    def column(token: Token) -> int:
        return len(
            text[max(text.rfind("\n", 0, token.offset) + 1, token.offset - 400) : token.offset].expandtabs()
        )

    for token in tokens[tokens.index(bracket) + 1 :][:2000]:
        if token.type in ("LPAR", "LSQB", "REPEAT"):
            starts_line = line_start.search(text, max(token.offset - 200, 0), token.offset)
            if starts_line and len(opened) > 1 and column(token) == column(opened[-1]):
                return int(token.offset)
            opened += [token] * (token.type != "REPEAT")
        elif token.type in ("RPAR", "RSQB") and len(opened) > 1:
            opened.pop()
        elif token.type != "WORD" or (len(opened) == 1 and token.text.lower() in KEYWORDS):
            break
    return None
