"""The CPU seconds of every feature through each interface, on inputs that nothing was tuned on."""

import os

os.environ |= dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
os.environ["CUDA_VISIBLE_DEVICES"] = ""

import argparse
import importlib
import tempfile
from pathlib import Path

# Each module has the generator `interfaces(folder)`.
AREAS = ["genotypes", "annotations", "phenotypes", "gene_tests", "models", "outputs"]
HEADER = ["Feature", "Input", "Python", "Workflow", "Command line", "Peak GB"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=AREAS, default=AREAS)
    given = parser.parse_args()
    print(f"| {' | '.join(HEADER)} |\n|---|---|" + "--:|" * (len(HEADER) - 2), flush=True)
    for area in given.only:
        rows = importlib.import_module(f"areas.{area}").interfaces
        with tempfile.TemporaryDirectory() as scratch:
            for name, size, *figures in rows(Path(scratch)):
                cells = (
                    "" if value is None else f"{value:.{2 - (value > 3)}f}" for value in figures
                )
                print(f"| {name} | {size} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
