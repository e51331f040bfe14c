"""What does each run cost under `assay compare`, beside `hyperfine -N`?

Each tool compares `true` with itself, at two counts of runs. The slope of its total time is the
cost of one more run: `true` itself, the tool's work, and for Assay its share of the record. The
tools are paired, and the four timings of a pair are made in random order.
"""

import itertools
import random
import shutil
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial

from harness import ASSAY, NotMeasurableError, Row, main, median_interval, new_record_path, run

FEW, MANY = 20, 220  # runs of each of the two commands
PAIRS = 25


def hyperfine(runs: int, *words: str) -> list[str]:
    if not shutil.which("hyperfine"):
        raise NotMeasurableError("needs hyperfine, which `scripts/setup bench` installs")
    return ["hyperfine", "-N", "--style=none", f"--runs={runs}", *words]


def total_seconds(tool: str, runs: int, options: Sequence[str]) -> float:
    assay = [ASSAY, "compare", "-o", str(new_record_path()), "--warmup=0", f"--pairs={runs}"]
    command = [*assay, *options] if tool == "assay" else hyperfine(runs)
    start = time.perf_counter()
    run([*command, "true", "true"])
    return time.perf_counter() - start


def microseconds_per_run(options: Sequence[str]) -> dict[str, float]:
    tools = ("assay", "hyperfine")
    order = random.sample(list(itertools.product(tools, (FEW, MANY))), 4)
    seconds = {(tool, runs): total_seconds(tool, runs, options) for tool, runs in order}
    added_runs = 2 * (MANY - FEW)
    return {tool: (seconds[tool, MANY] - seconds[tool, FEW]) * 1e6 / added_runs for tool in tools}


def run_cost(*options: str) -> Iterator[Row]:
    microseconds_per_run(options)  # brings the files into the page cache
    pairs = [microseconds_per_run(options) for _ in range(PAIRS)]
    for tool, what in [("assay", f"assay {' '.join(options)}"), ("hyperfine", "hyperfine -N")]:
        cost = median_interval([pair[tool] for pair in pairs])
        measured = f"{cost.median:.0f} µs a run (95%: {cost.low:.0f} to {cost.high:.0f})"
        yield Row(what, measured, value=asdict(cost))
    more = median_interval([pair["assay"] - pair["hyperfine"] for pair in pairs])
    measured = f"{more.median:+.0f} µs (95%: {more.low:+.0f} to {more.high:+.0f}; {PAIRS} pairs)"
    yield Row("  the difference", measured, "at most 0", more.against(0), asdict(more))


if __name__ == "__main__":
    main(
        __doc__,
        {
            "with the agent": partial(run_cost, "--no-sensors"),
            "without it": partial(run_cost, "--no-sensors", "--no-agent"),
        },
    )
