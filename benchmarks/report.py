"""The report's size, and its speed in a browser, at a biobank's scale, from made-up results. It needs chromium."""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

sys.path.append(str(Path(__file__).parents[1] / "tests"))

import browser
from made_up_results import write_results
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
        write_report("biobank", files, path, folder / "figures")
        print(f"{path.stat().st_size / 1e6:.1f} MB")
        with browser.chromium() as chromium:
            runs = pd.DataFrame(row for _ in range(5) for row in steps(chromium, path))
        print(runs.groupby("step", sort=False).median().round(2))


def steps(chromium, path: Path) -> Iterator[dict[str, Any]]:
    """Each ends when the browser has painted its result. CPU time is of all its processes."""
    session = chromium.new_browser_cdp_session()

    def now() -> pd.Series:
        processes = session.send("SystemInfo.getProcessInfo")["processInfo"]
        cpu = {process["id"]: process["cpuTime"] for process in processes}
        return pd.Series(cpu | {"wall": time.perf_counter()})

    started = now()
    with browser.opened(chromium, path) as page:
        table = page.locator("#hit-table")
        for step, act, awaited in [
            ("open in a new window", lambda: None, "#hit-table tbody a"),
            ("sort", table.get_by_role("button", name="Gene").click, "#hit-table th[aria-sort]"),
            ("search", lambda: page.fill("#search", "gene1"), "#hit-table tbody a"),
            ("open a hit", table.locator("tbody a").first.click, "#hit svg"),
        ]:
            act()
            page.locator(awaited).first.wait_for()
            page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
            ended = now()
            spent, started = ended - started.reindex(ended.index, fill_value=0), ended
            yield {"step": step, "wall_s": spent["wall"], "cpu_s": spent.drop("wall").sum()}


if __name__ == "__main__":
    main()
