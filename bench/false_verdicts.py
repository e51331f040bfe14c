"""How often is a program called faster or slower than itself?

The threshold is 0, the hardest case, since `same` can then end nothing. With several candidates, a
comparison is wrong if any of them is. First the real engine judges seeded, simulated times. Then
Assay and hyperfine take turns on a real command, on one core, which they share with a process
whose load drifts.
"""

import contextlib
import json
import math
import multiprocessing
import os
import random
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import partial

from harness import ASSAY, MIB, Interval, Row, built_program, main, new_record_path, run
from run_cost import hyperfine

LIMIT = 0.05
NORMAL_QUANTILE = statistics.NormalDist().inv_cdf(0.975)
REAL_SECONDS = 100
REAL_RUNS = 30
ADAPTIVE_PAIRS = 300

# The noise, and its wave's period and phase in runs. A block of two arms is 4 runs, and of four
# arms 16, so these waves include those that repeat exactly with the blocks.
DISTURBANCES = [
    ("steady", 1, 0),
    ("drift", 1, 0),
    ("walk", 1, 0),
    ("outliers", 1, 0),
    ("tails", 1, 0),
    ("sine", 5, 0),
    ("sine", 7, 0),
    ("sine", 50, 0),
    ("square", 2, 0),
    ("square", 3, 0),
    ("square", 4, 0),
    ("square", 4, 1),
    ("square", 8, 1),
    ("square", 16, 2),
    ("drift+walk+square+outliers+tails", 4, 1),
]


def rate_row(what: str, wrong: int, count: int, *, has_target: bool = True) -> Row:
    """The share that were wrong, with Wilson's interval."""
    square = NORMAL_QUANTILE**2
    centre = (wrong + square / 2) / (count + square)
    reach = math.sqrt(square * (wrong * (count - wrong) / count + square / 4)) / (count + square)
    rate = Interval(wrong / count, max(0, centre - reach), centre + reach, count)
    measured = f"{rate.median:.1%} (95%: {rate.low:.1%} to {rate.high:.1%}; {wrong} of {count})"
    if not has_target:
        return Row(what, measured, value=asdict(rate))
    return Row(what, measured, f"at most {LIMIT:.0%}", rate.against(LIMIT), asdict(rate))


def simulated(arms: int, pairs: int) -> Iterator[Row]:
    """With no count of pairs, the engine stops by itself."""
    count = 10_000 if pairs else 3000
    mode = f"--pairs {pairs}" if pairs else f"adaptive to {ADAPTIVE_PAIRS} pairs"
    for noise, period, phase in DISTURBANCES:
        words = [arms, pairs or -ADAPTIVE_PAIRS, count, noise, period, phase]
        wrong = int(run([built_program("simulate-pairs"), *map(str, words)]))
        wave = f" (period {period}, phase {phase})" if period > 1 else ""
        yield rate_row(f"{arms} arms, {mode}, {noise}{wave}", wrong, count)


def drifting_load(seconds: float) -> None:
    """Busy for a share of every 4 ms, which swings between none and all every 3 s."""
    end = time.monotonic() + seconds
    while (now := time.monotonic()) < end:
        busy = 0.002 * (1 + math.sin(2 * math.pi * now / 3))
        while time.monotonic() < now + busy:
            pass
        time.sleep(0.004 - busy)


@contextlib.contextmanager
def one_loaded_core() -> Iterator[None]:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    load = multiprocessing.Process(target=drifting_load, args=(REAL_SECONDS + 15,))
    load.start()
    try:
        yield
    finally:
        load.terminate()
        load.join()
        os.sched_setaffinity(0, cores)


def sigma_excludes_one(first: Sequence[float], second: Sequence[float]) -> bool:
    """hyperfine's "times faster ± sigma", before it is rounded for printing."""
    fast, slow = sorted(map(statistics.mean, (first, second)))
    spreads = (statistics.stdev(times) / statistics.mean(times) for times in (first, second))
    return slow / fast * (1 - math.hypot(*spreads)) > 1


def welch_rejects(first: Sequence[float], second: Sequence[float]) -> bool:
    """For samples of one size. Student's quantile is from its series, good to 0.001 here."""
    variances = [statistics.variance(times) / len(times) for times in (first, second)]
    freedom = (len(first) - 1) * sum(variances) ** 2 / sum(each**2 for each in variances)
    normal = NORMAL_QUANTILE
    quantile = normal + (normal**3 + normal) / (4 * freedom)
    quantile += (5 * normal**5 + 16 * normal**3 + 3 * normal) / (96 * freedom**2)
    difference = abs(statistics.mean(first) - statistics.mean(second))
    return difference > quantile * math.sqrt(sum(variances))


def ask_hyperfine(command: str) -> dict[str, bool]:
    export = new_record_path()
    run(hyperfine(REAL_RUNS, "--warmup=1", f"--export-json={export}", command, command))
    first, second = (result["times"] for result in json.loads(export.read_text())["results"])
    return {
        "hyperfine, ratio ± sigma excludes 1": sigma_excludes_one(first, second),
        "hyperfine, Welch's test of its times": welch_rejects(first, second),
    }


def ask_assay(option: str, command: str) -> dict[str, bool]:
    options = [option, "--threshold=0", "--no-sensors", "--format=json"]
    output = run([ASSAY, "compare", "-o", str(new_record_path()), *options, command, command])
    speed = json.loads(output)["comparisons"][0]["speed"]
    return {f"assay {option}": speed in ("faster", "slower")}


def real() -> Iterator[Row]:
    data = new_record_path()
    data.write_bytes(bytes(MIB // 4))
    tools: list[Callable[[str], dict[str, bool]]] = [
        ask_hyperfine,
        partial(ask_assay, f"--pairs={REAL_RUNS}"),
        partial(ask_assay, "--budget=0.3s"),
    ]
    answers: dict[str, list[bool]] = {}
    end = time.monotonic() + REAL_SECONDS
    with one_loaded_core():
        while time.monotonic() < end:
            for tool in random.sample(tools, len(tools)):
                for name, wrong in tool(f"sha256sum {data}").items():
                    answers.setdefault(name, []).append(wrong)
    for name, all_wrong in sorted(answers.items()):
        what = f"sha256sum under load, {name}"
        yield rate_row(what, sum(all_wrong), len(all_wrong), has_target=name.startswith("assay"))


if __name__ == "__main__":
    simulations = {
        f"{arms} arms, {pairs or 'adaptive'} pairs": partial(simulated, arms, pairs)
        for arms, fewest in [(2, 7), (4, 8)]
        for pairs in (0, fewest, 9, 12, 30)
    }
    main(__doc__, {**simulations, "real commands": real})
