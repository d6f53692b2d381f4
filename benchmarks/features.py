"""Every feature through each interface, on inputs that nothing was tuned on.

python benchmarks/features.py interfaces   # CPU seconds, on small and large inputs
python benchmarks/features.py cores        # wall seconds with one core and two, on an idle machine
"""

import os

os.environ |= dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
os.environ["CUDA_VISIBLE_DEVICES"] = ""

import argparse
import importlib
import tempfile
from pathlib import Path

# Each module has the generators `interfaces(folder)` and `cores(folder, times)`.
AREAS = ["genotypes", "annotations", "phenotypes", "gene_tests", "models", "outputs"]
HEADERS = {
    "interfaces": ["Feature", "Input", "Python", "Workflow", "Command line", "Peak GB"],
    "cores": ["Step", "Input", "One core", "Two cores", "Gain"],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", choices=HEADERS)
    parser.add_argument("--only", nargs="+", choices=AREAS, default=AREAS)
    parser.add_argument(
        "--times", type=int, default=1, help="how much larger the inputs of `cores` are"
    )
    given = parser.parse_args()
    header = HEADERS[given.table]
    print(f"| {' | '.join(header)} |\n|---|---|" + "--:|" * (len(header) - 2), flush=True)
    for area in given.only:
        rows = getattr(importlib.import_module(f"areas.{area}"), given.table)
        with tempfile.TemporaryDirectory() as scratch:
            for name, size, *figures in rows(
                Path(scratch), *[given.times] * (given.table == "cores")
            ):
                if given.table == "cores":
                    figures.append(figures[0] / figures[1])
                cells = (
                    "" if value is None else f"{value:.{2 - (value > 3)}f}" for value in figures
                )
                print(f"| {name} | {size} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
