"""A drawing of the process, with a component lit and the state filled in. See docs/schematics.md.

data-component="drum"   a part that can be lit; an id serves as well
data-lit                shown only while the component around it is lit
data-value="Pd"         its text becomes the variable's value
data-label="Pd"         its text becomes the variable's label
data-when="Pd=7|8"      shown only in such states
systemLanguage="es"     shown only in that language
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element, fromstring, tostring

from symdp.errors import InputError, Location, Problem, Source, StateError
from symdp.model.states import suggestion
from symdp.render.graphs import printable
from symdp.render.safe_svg import MARKS, read_svg

if TYPE_CHECKING:
    from symdp.model import Model

# A pale band inside a dark line: a change of outline, which needs no sense of colour.
_HALO = """<filter id="{id}" filterUnits="userSpaceOnUse" x="-100%" y="-100%" width="300%" height="300%">
<feMorphology in="SourceAlpha" operator="dilate" radius="{outer:g}" result="outer"/>
<feMorphology in="SourceAlpha" operator="dilate" radius="{inner:g}" result="inner"/>
<feFlood flood-color="#7a4300"/><feComposite in2="outer" operator="in" result="line"/>
<feFlood flood-color="#ffe9a8"/><feComposite in2="inner" operator="in" result="band"/>
<feMerge><feMergeNode in="line"/><feMergeNode in="band"/><feMergeNode in="SourceGraphic"/></feMerge>
</filter>"""


@dataclass(frozen=True)
class _Scene:
    state: Mapping[str, str]
    values: Mapping[str, str]
    labels: Mapping[str, str]
    lit: str | None
    lang: str


class Schematic:
    """A user's drawing for a model, safe to put in a page. Raises `InputError` with every mistake in it.

    `components` are the names that the drawing must be able to light.
    """

    def __init__(self, source: Source, model: Model, components: Iterable[str] = ()) -> None:
        self._source, self._model, self._root = source, model, read_svg(source)
        self._halo = _halo(source, self._root)
        self.components = frozenset(filter(None, map(_component, self._root.iter())))
        self._conditions: dict[str, dict[str, set[str]]] = {}
        problems = [problem for element in self._root.iter() for problem in self._bind(element)]
        for name in sorted(set(components) - self.components):
            hint = suggestion(name, sorted(self.components), "components")
            problems.append(Problem(f'{source.name} has no data-component="{name}" or id="{name}": {hint}'))
        if problems:
            raise InputError(*dict.fromkeys(problems))

    def draw(
        self,
        state: Mapping[str, str],
        *,
        lit: str | None = None,
        values: Mapping[str, str] | None = None,
        labels: Mapping[str, str] | None = None,
        lang: str = "en",
        title: str = "",
    ) -> str:
        """An ``<svg>`` element. `values` and `labels` have words for variables, and `title` is read aloud."""
        picture = self._copy(self._root, _Scene(state, values or {}, labels or {}, lit, lang), False)
        picture.attrib |= {"role": "img", "class": "schematic"}
        if title:
            picture.set("aria-label", printable(title))
        if lit in self.components:
            picture.append(self._halo)
        return tostring(picture, encoding="unicode")

    def _bind(self, element: Element) -> Iterator[Problem]:
        """Check an element's marks against the model, and spell their names as the model does."""
        for mark in ("data-value", "data-label", "data-when"):
            if (text := element.get(mark)) is None:
                continue
            try:
                if mark == "data-when":
                    self._conditions[text] = dict(map(self._test, text.split(",")))
                else:
                    element.set(mark, self._model.variables[self._model.variable_index(text)].name)
            except StateError as error:
                offset = self._source.text.find(f'{mark}="{text}"')
                where = Location(self._source, offset) if offset >= 0 else None
                yield Problem(str(error) if where else f"{self._source.name}: {error}", where)

    def _test(self, text: str) -> tuple[str, set[str]]:
        name, equals, values = text.partition("=")
        if not equals:
            raise StateError(f"write data-when as name=value|value,name=value, not {text!r}")
        variable = self._model.variables[self._model.variable_index(name)]
        return variable.name, {variable.values[variable.index(value)] for value in values.split("|")}

    def _shown(self, element: Element, scene: _Scene, in_lit: bool) -> bool:
        tests = self._conditions.get(element.get("data-when", ""), {})
        languages = element.get("systemLanguage", scene.lang).split(",")
        return (
            (in_lit or "data-lit" not in element.attrib)
            and all(scene.state[name] in values for name, values in tests.items())
            and any(language.strip().partition("-")[0] == scene.lang for language in languages)
        )

    def _copy(self, element: Element, scene: _Scene, in_lit: bool) -> Element:
        lit = scene.lit is not None and _component(element) == scene.lit
        in_lit = lit or (in_lit and "data-component" not in element.attrib)
        copy = Element(element.tag, {k: v for k, v in element.items() if k not in _SPENT})
        copy.text, copy.tail = element.text, element.tail
        copy.extend(
            [self._copy(child, scene, in_lit) for child in element if self._shown(child, scene, in_lit)]
        )
        if name := element.get("data-value"):
            _write(copy, scene.values.get(name, scene.state[name]))
        elif name := element.get("data-label"):
            _write(copy, scene.labels.get(name, name))
        if not lit:
            return copy
        frame = Element("g", {"data-lit": scene.lit or ""})
        frame.append(copy)
        if element.find(".//*[@data-lit]") is None:
            frame.set("filter", f"url(#{self._halo.get('id')})")
        return frame


_SPENT = MARKS - {"data-component", "data-value"} | {"data-id", "systemLanguage"}


def _component(element: Element) -> str | None:
    return element.get("data-component") or element.get("data-id")


def _halo(source: Source, root: Element) -> Element:
    """The outline of a lit component, in proportion to the drawing."""
    try:
        _, _, width, _ = map(float, root.attrib["viewBox"].replace(",", " ").split())
    except ValueError:
        raise InputError(f'the viewBox of {source.name} needs four numbers, such as "0 0 800 400"') from None
    return fromstring(_HALO.format(id=f"symdp-halo-{width:.0f}", outer=width / 110, inner=width / 170))


def _write(element: Element, words: str) -> None:
    """Replace an element's text. Editors put a line's place and font on a <tspan> inside, so that stays."""
    if len(element):
        del element[1:]
        element.text = element[0].tail = None
        _write(element[0], words)
    else:
        element.text = printable(words)
