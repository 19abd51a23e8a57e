"""Text to sections. After a syntax error, parsing goes on from the next section."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from lark import UnexpectedToken

from symdp.errors import ModelError, Problem
from symdp.language._scanner import Token, scan
from symdp.language.diagnosis import BRACKETED, FORMS, Stuck
from symdp.language.grammar import KEYWORDS, PARSER, Section
from symdp.language.report import Report
from symdp.limits import checkpoint
from symdp.model.bounds import MOST_NESTING

_END = Token("$END", "", 0)


def parse(report: Report, located: bool) -> list[Section]:
    """The sections that are well formed. The others go to the report."""
    text = report.source.text
    tokens = scan(text, MOST_NESTING, located)
    if tokens and tokens[-1].type == "TOO_DEEP":
        message = f"brackets nest deeper than the limit of {MOST_NESTING:,}"
        raise ModelError(Problem(message, report.at(tokens[-1].offset)))
    if "\ufffd" in text and (damaged := next((token for token in tokens if "\ufffd" in token.text), None)):
        raise ModelError(
            Problem("this is not UTF-8 text", report.at(damaged.offset), "save the file as UTF-8")
        )
    sections: list[Section] = []
    start, end = 0, len(tokens)
    while start < end:
        try:
            return sections + _sections(tokens, start, end)
        except Stuck as stuck:
            stuck.tokens = [*tokens, Token("$END", "", len(text.rstrip()))]
            sections += _sections(tokens, start, stuck.start)
            report.extend([stuck.problem(report, sections)])
            start = stuck.next_section(text)
            report.skipped.update(token.text for token in stuck.tokens[stuck.start : start + 1])
    return sections


def _feeder() -> Callable[..., Any]:
    return PARSER.parse_interactive("", "model").parser_state.feed_token


def _sections(tokens: list[Token], start: int, end: int) -> list[Section]:
    feed = _feeder()
    at, section, keyword = start, start, None
    try:
        for at in range(start, end):
            token = tokens[at]
            if not at % 4096:
                checkpoint()
            if (word := token.text.lower()) not in KEYWORDS:
                feed(token)
            elif _feed_keyword(feed, token, KEYWORDS[word]) and word in FORMS:
                bracketed = word in BRACKETED and at > start and tokens[at - 1].type == "LPAR"
                section, keyword = at - bracketed, token
        at = end
        sections: list[Section] = feed(_END, True)
    except UnexpectedToken:
        stray = at - (at > start and tokens[at - 1].type == "LPAR")
        if _is_whole(tokens[section:stray]):
            section, keyword = stray, None
        raise Stuck(tokens, section, keyword, at) from None
    return sections


def _feed_keyword(feed: Callable[..., Any], token: Token, keyword: str) -> bool:
    """Feed a word as a keyword if the grammar takes one here, and otherwise as a name. True if a keyword."""
    try:
        token.type = keyword
        feed(token)
    except UnexpectedToken:
        token.type = "WORD"
        feed(token)
    return bool(token.type == keyword)


def _is_whole(tokens: list[Token]) -> bool:
    """Whether some tokens, whose keywords are already marked, are complete sections."""
    feed = _feeder()
    try:
        for token in tokens:
            feed(token)
        feed(_END, True)
    except UnexpectedToken:
        return False
    return True
