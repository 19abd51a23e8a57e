"""Every command on generated models, at a usual size and at ten times it.

    python benchmarks/scaling.py [--families NAME ...] [--commands NAME ...] [--limit SECONDS]

Each cell gives the seconds of the whole process at the two sizes. A command is one library call and its
rendering, so this times the library too. The last row gives the largest peak memory. All of it takes some
minutes. The exit status is 1 if a command fails other than by the time limit.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from generated import FAMILIES

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

COMMANDS = {
    "solve": "solve {model} --state {state}",
    "save": "solve {model} -o {folder}/saved",
    "explain": "explain {model} --state {state}",
    "explain saved": "explain {folder}/saved --state {state}",
    "why not": "explain {model} --state {state} --why-not {action}",
    "page": "explain {model} --state {state} --html {folder}/page.html",
    "100 states": "explain {model} --states {folder}/states.csv",
    "evaluate": "evaluate {model} {folder}/labels.csv",
    "relevance": "relevance {model}",
    "value tree": "show {model} --value --depth 3",
    "policy tree": "show {model} --policy --depth 3",
    "check": "check {model}",
    "to spudd": "export {model} --to spudd",
    "to prism": "export {model} --to prism",
    "simulate": "simulate {model} --episodes 100 --steps 100",
    "sweep": "sweep {folder}/varied.spudd --vary bonus=0:1:4 --state {state}",
}


def prepare(folder, text):
    """Write a model and the files that go with it. Returns what the commands' blanks stand for."""
    import symdp  # only in a child: the memory of the process that starts a command counts as the command's

    model, rng = symdp.loads(text), random.Random(0)
    start = model.initial_state
    rows = [start or [rng.randrange(len(v.values)) for v in model.variables] for _ in range(100)]
    states = [model.decode(row) for row in rows]
    lines = [",".join(states[0]), *(",".join(state.values()) for state in states)]
    labels = [f"{lines[0]},label", *(f"{line},{model.variables[0].name}" for line in lines[1:])]
    (folder / "model.spudd").write_text(text)
    (folder / "varied.spudd").write_text(text + "(parameters (bonus 0)) reward bonus ({bonus})")
    (folder / "states.csv").write_text("\n".join(lines))
    (folder / "labels.csv").write_text("\n".join(labels))
    state = ",".join(f"{name}={value}" for name, value in states[0].items())
    return {
        "folder": folder,
        "model": folder / "model.spudd",
        "state": state,
        "action": model.actions[1].name,
    }


def run(arguments, limit):
    """Seconds, or why there are none, and peak megabytes."""
    command = [sys.executable, "-m", "symdp", *arguments, "--timeout", str(limit)]
    started = time.perf_counter()
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        complaint = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds, status = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
    if status not in (0, 3):
        print(arguments[0], complaint.decode()[-300:], file=sys.stderr)
    return {0: f"{seconds:.1f}", 3: f">{seconds:.0f}"}.get(status, "FAILED"), usage.ru_maxrss // 1024


def main():
    families = {family.__name__: family for family in FAMILIES}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--families", nargs="+", choices=families, default=list(families))
    parser.add_argument("--commands", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    parser.add_argument("--limit", type=float, default=30, metavar="SECONDS", help="(default: 30)")
    args = parser.parse_args()
    cells = {row: {name: [] for name in args.families} for row in ["size", *args.commands, "MB"]}
    for name in args.families:
        for size in FAMILIES[families[name]]:
            with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as child:
                blanks = child.submit(prepare, Path(folder), families[name](size)).result()
                runs = [
                    run([w.format(**blanks) for w in COMMANDS[c].split()], args.limit) for c in args.commands
                ]
            column = [f"{size:,}", *(seconds for seconds, _ in runs), str(max(peak for _, peak in runs))]
            print(name, *column, file=sys.stderr)
            for row, cell in zip(cells.values(), column):
                row[name].append(cell)
    print(f"| | {' | '.join(name.replace('_', ' ') for name in args.families)} |")
    print("|---|" + "--:|" * len(args.families))
    for label, row in cells.items():
        print(f"| {label} | {' | '.join(' / '.join(pair) for pair in row.values())} |")
    return any("FAILED" in pair for row in cells.values() for pair in row.values())


if __name__ == "__main__":
    sys.exit(main())
