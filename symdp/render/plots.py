"""Plots of simulations and sweeps, as matplotlib figures. No window opens, and no name is read as TeX."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from symdp.errors import InputError
from symdp.extras import require
from symdp.files import StrPath, replacing
from symdp.render.experiments import mean_return, subject
from symdp.tools.sweep import runs_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from symdp.tools.simulate import Simulation
    from symdp.tools.sweep import Sweep

FORMATS = ("png", "svg", "pdf")
MOST_PANELS = 10  # variables that a simulation's plot shows unless asked for others
_MOST_TICKS = 12
_MOST_CURVES = 8
_INK, _PATH = "#222222", "#d55e00"
_STYLE = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "svg.hashsalt": "symdp",
}


def check_plot(path: StrPath, parameters: int = 1) -> str:
    """The file's format. Call it before long work: it raises if the plot could not be made."""
    kind = Path(path).suffix.lower().lstrip(".")
    if kind not in FORMATS:
        raise InputError(f"cannot tell which kind of picture {path} is: end its name in .png, .svg or .pdf")
    _check_dimensions(parameters)
    require("matplotlib", extra="plot")
    return kind


def save(figure: Figure, path: StrPath) -> None:
    """Write a figure atomically, in the format that its name ends in."""
    kind = check_plot(path)
    with _styled(), replacing(path) as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(file, format=kind, dpi=130)


def simulation_plot(
    simulation: Simulation, variables: Sequence[str] | None = None, steps: int | None = None
) -> Figure:
    """A panel per variable and one for the action: how the episodes spread, and the first one's path.

    By default the variables that change most often are shown. `steps` limits the time axis.
    """
    model, shown = simulation.model, min(simulation.steps, steps or simulation.steps)
    states, actions = simulation.states[:, : shown + 1], simulation.actions[:, :shown]
    if not len(states):
        raise InputError("no episode was recorded: simulate with record=1 or more")
    changes = (states[:, 1:] != states[:, :-1]).sum(axis=(0, 1))
    chosen = sorted(np.argsort(-changes, kind="stable")[:MOST_PANELS].tolist())
    if variables is not None:
        chosen = [model.variable_index(name) for name in variables]
    panels = [(model.variables[i].name, model.variables[i].values, states[:, :, i]) for i in chosen]
    used = np.unique(actions)
    panels.append(("action", tuple(model.actions[a].name for a in used), np.searchsorted(used, actions)))
    heights = [0.35 + 0.16 * min(len(labels), _MOST_TICKS) for _, labels, _ in panels]
    with _styled():
        figure = _figure(9, 1.4 + sum(heights))
        column = figure.subplots(len(panels), squeeze=False, sharex=True, height_ratios=heights)[:, 0]
        for axes, (name, labels, series) in zip(column, panels):
            shading = _panel(axes, name, labels, series)
        column[-1].set_xlabel("step")
        column[-1].xaxis.get_major_locator().set_params(integer=True)
        figure.colorbar(shading, ax=column, aspect=45, label=f"share of {len(states):,} episodes", pad=0.02)
        part = f"; {len(chosen)} of {len(model.variables)} variables" * (len(chosen) < len(model.variables))
        figure.suptitle(
            f"{model.name}: mean return {mean_return(simulation)}\nThe line is the first episode{part}"
        )
        figure.align_ylabels()
    return figure


def _panel(axes: Axes, name: str, labels: Sequence[str], series: NDArray[np.integer]) -> Any:
    shares = [(series == value).mean(axis=0) for value in range(len(labels))]
    shading = axes.imshow(
        shares, "Blues", vmin=0, vmax=1, aspect="auto", origin="lower", interpolation="nearest"
    )
    axes.step(range(series.shape[1]), series[0], where="mid", color=_PATH, linewidth=1.4)
    ticks = range(0, len(labels), -(-len(labels) // _MOST_TICKS))
    axes.set_yticks(ticks, [_short(labels[tick]) for tick in ticks], fontsize=8)
    axes.set_ylabel(_short(name), rotation=0, ha="right", va="center", fontweight="bold")
    return shading


def sweep_plot(sweep: Sweep) -> Figure:
    """Over one parameter, the value and what each action loses. Over two, maps of value and advice."""
    _check_dimensions(len(sweep.axes))
    with _styled():
        figure = _curves(sweep) if len(sweep.axes) == 1 else _maps(sweep)
        figure.suptitle(f"{sweep.model.name}, {_short(subject(sweep), 90)}")
    return figure


def _curves(sweep: Sweep) -> Figure:
    ((name, grid),) = sweep.axes.items()
    values = np.array([point.value for point in sweep.points], float)
    q = {
        action.name: np.array([point.q_values.get(action.name) for point in sweep.points], float)
        for action in sweep.model.actions
    }
    figure = _figure(8.5, 6)
    advised = [point.optimal_actions for point in sweep.points if point.optimal_actions]
    panels = figure.subplots(2 if advised else 1, squeeze=False, sharex=True)[:, 0]
    panels[0].plot(grid, values, color=_INK, marker="o", markersize=3)
    panels[0].set_ylabel("value")
    panels[-1].set_xlabel(name)
    if not advised:
        return figure

    bands = [
        sweep.flips[0].before if sweep.flips else runs_of(advised)[0][1],
        *(f.after for f in sweep.flips),
    ]
    loss = {action: values - q[action] for action in q if not np.isnan(q[action]).all()}
    nearest = sorted(loss, key=lambda action: (action not in bands, np.nanmin(loss[action])))
    colours = _colours([action for action in q if action in bands or action in nearest[:_MOST_CURVES]])
    valid = np.array(grid)[~np.isnan(values)]
    edges = [valid[0], *((flip.low + flip.high) / 2 for flip in sweep.flips), valid[-1]]
    for action, left, right in zip(bands, edges, edges[1:]):
        panels[0].axvspan(left, right, color=colours[action], alpha=0.22, linewidth=0)
    for axes in panels:
        for edge in edges[1:-1]:
            axes.axvline(edge, color=_INK, linewidth=0.7, linestyle="--")
    lines = [
        panels[1].plot(grid, loss.get(action, values * np.nan), color=colour, marker="o", markersize=2.5)[0]
        for action, colour in colours.items()
    ]
    flipping = "flips at the dashed lines" if sweep.flips else "flips nowhere on this grid"
    panels[0].set_title(f"Shaded by the advice, which {flipping}", loc="left", fontsize=9)
    panels[1].set_ylabel("loss against the best action")
    figure.legend(lines, [*map(_short, colours)], loc="outside right center")
    return figure


def _maps(sweep: Sweep) -> Figure:
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch

    (across, xs), (up, ys) = sweep.axes.items()
    advised = {point.action for point in sweep.points}
    colours = _colours([action.name for action in sweep.model.actions if action.name in advised])
    codes = {action: code for code, action in enumerate(colours)}

    def draw(axes: Axes, title: str, cells: list[Any], **style: Any) -> Any:
        axes.set(xlabel=across, ylabel=up, title=title)
        return axes.pcolormesh(_edges(xs), _edges(ys), np.array(cells, float).reshape(len(xs), -1).T, **style)

    figure = _figure(10.5, 4.4)
    panels = figure.subplots(1, 2 if colours else 1, squeeze=False)[0]
    figure.colorbar(draw(panels[0], "value", [point.value for point in sweep.points]), ax=panels[0])
    if colours:
        cells = [codes.get(point.action or "") for point in sweep.points]
        draw(
            panels[1],
            "advice",
            cells,
            cmap=ListedColormap([*colours.values()]),
            vmin=-0.5,
            vmax=len(codes) - 0.5,
        )
        patches = [Patch(color=colour) for colour in colours.values()]
        figure.legend(patches, [*map(_short, colours)], loc="outside right center")
    return figure


def _edges(grid: Sequence[float]) -> list[float]:
    """Borders of cells around the values of a grid."""
    middles = [(a + b) / 2 for a, b in pairwise(grid)]
    if not middles:
        return [grid[0] - 0.5, grid[0] + 0.5]
    return [2 * grid[0] - middles[0], *middles, 2 * grid[-1] - middles[-1]]


def _colours(actions: Sequence[str]) -> dict[str, Any]:
    from matplotlib import colormaps

    if len(actions) <= 10:
        return {action: colormaps["tab10"](k) for k, action in enumerate(actions)}
    return dict(zip(actions, colormaps["turbo"](np.linspace(0, 1, len(actions)))))


def _check_dimensions(parameters: int) -> None:
    if parameters > 2:
        raise InputError(
            f"a plot shows one or two parameters, and {parameters} vary: fix the others with --set"
        )


def _short(text: str, most: int = 28) -> str:
    text = "".join(c if c.isprintable() else " " for c in text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


@contextmanager
def _styled() -> Iterator[None]:
    with require("matplotlib", extra="plot").rc_context(_STYLE):
        yield


def _figure(width: float, height: float) -> Figure:
    from matplotlib.figure import Figure

    return Figure((width, height), layout="constrained")
