"""Every competition model that has a reference value: its error, time and memory, in a process of its own.

    python benchmarks/competition.py [--corpus DIRECTORY]

The exit status is 1 if a value is wrong or a target is missed.
"""

import argparse
import json
import sys
from pathlib import Path

from versus_storm import ROOT, Run, measure

SECONDS, MEGABYTES, ERROR = 10, 4096, 1e-6


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--corpus", type=Path, default=ROOT.parent / "shared" / "corpus")
    corpus, results = parser.parse_args().corpus, []
    print(f"| Model | s | MB | Error | Right, in {SECONDS} s and 4 GB |\n|---|--:|--:|--:|---|")
    for line in map(json.loads, (corpus / "reference.jsonl").read_text().splitlines()):
        if not line["file"].startswith("ippc/"):
            continue
        states = json.dumps([case["state"] for case in line["cases"]])
        run = measure(["symdp", corpus / line["file"], states], SECONDS, 3)
        cells, met = f"{run} | |", False
        if isinstance(run, Run):
            error = max(abs(value - case["value"]) for value, case in zip(run.values, line["cases"]))
            cells = f"{run.seconds:.2g} | {run.megabytes:.0f} | {error:.0e}"
            met = error <= ERROR and run.seconds < SECONDS and run.megabytes < MEGABYTES
        name = Path(line["file"]).name.partition(".")[0]
        print(f"| {name} | {cells} | {'yes' if met else 'NO'} |", flush=True)
        results.append(met)
    return not all(results)


if __name__ == "__main__":
    sys.exit(main())
