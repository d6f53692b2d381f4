"""The report's size and speed at a biobank's scale, from made-up results. It needs chromium."""

import argparse
import json
import math
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

import browser
from made_up_results import write_results
from measure import cpu_seconds
from rvflow.report.page import write_report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--genes", type=int, default=19_000)
    parser.add_argument("--traits", type=int, default=34)
    parser.add_argument("--hits-per-trait", type=int, default=60)
    parser.add_argument("--methods", nargs="+", default=["deeprvat", "burden_skat"])
    parser.add_argument("--folder", type=Path, help="keep the files here")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.folder or Path(scratch)
        traits = [f"trait {number + 1}" for number in range(given.traits)]
        files = write_results(folder, given.genes, traits, given.methods, given.hits_per_trait)
        path = folder / "report.html"
        seconds, _ = cpu_seconds(lambda: write_report("biobank", files, path, folder / "figures"))
        with browser.chromium() as chromium:
            runs = [seconds_in_browser(chromium, path) for _ in range(5)]
        medians = {step: round(statistics.median(run[step] for run in runs), 2) for step in runs[0]}
        size = {"megabytes": round(path.stat().st_size / 1e6, 1), "write_cpu_s": math.ceil(seconds)}
        print(json.dumps(size | {"wall_s": medians}, indent=2))


def seconds_in_browser(chromium, path: Path) -> dict[str, float]:
    """Each step ends when the browser has painted its result."""
    steps, started = {}, time.perf_counter()
    with browser.opened(chromium, path) as page:

        def finish(step: str, selector: str) -> None:
            nonlocal started
            page.locator(selector).first.wait_for()
            page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
            steps[step], started = time.perf_counter() - started, time.perf_counter()

        finish("open", "#hit-table tbody a")
        page.locator("#hit-table").get_by_role("button", name="Gene").click()
        finish("sort", "#hit-table th[aria-sort]")
        page.fill("#search", "gene1")
        finish("search", "#hit-table tbody a")
        page.locator("#hit-table tbody a").first.click()
        finish("open_a_hit", "#hit svg")
    return steps


if __name__ == "__main__":
    main()
