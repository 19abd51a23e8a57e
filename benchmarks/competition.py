"""Every competition model that has a reference value: its error, time and memory, in a process of its own.

    python benchmarks/competition.py [--corpus DIRECTORY]

The exit status is 1 if a value is wrong or a target is missed.
"""

import argparse
import sys
from pathlib import Path

from versus_storm import ROOT, Run, reference_cases, run_cases

SECONDS, MEGABYTES, ERROR = 10, 4096, 1e-6


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--corpus", type=Path, default=ROOT.parent / "shared" / "corpus")
    corpus, results = parser.parse_args().corpus, []
    print(f"| Model | s | MB | Error | Right, in {SECONDS} s and 4 GB |\n|---|--:|--:|--:|---|")
    for file, cases in reference_cases(corpus).items():
        if not file.startswith("ippc/"):
            continue
        run, error = run_cases(corpus / file, cases, SECONDS, 3)
        cells, met = f"{run} | |", False
        if isinstance(run, Run):
            cells = f"{run.seconds:.2g} | {run.megabytes:.0f} | {error:.0e}"
            met = error <= ERROR and run.seconds < SECONDS and run.megabytes < MEGABYTES
        name = Path(file).name.partition(".")[0]
        print(f"| {name} | {cells} | {'yes' if met else 'NO'} |", flush=True)
        results.append(met)
    return not all(results)


if __name__ == "__main__":
    sys.exit(main())
