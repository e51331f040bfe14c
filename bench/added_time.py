"""How much time does Assay add to a program that uses no GPU?

The whole command is timed, with its record and its report, in pairs in random order. `sleep` is
there because a program that outlasts the first sample may also have to wait for the last.
"""

import random
import time
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial

from harness import Row, main, median_interval, new_record_path, run, under_assay

LIMIT_SECONDS = 0.030


def added_seconds(command: list[str]) -> float:
    arms = {"bare": command, "audited": under_assay(new_record_path(), command)}
    seconds = {}
    for arm in random.sample(list(arms), len(arms)):
        start = time.perf_counter()
        run(arms[arm])
        seconds[arm] = time.perf_counter() - start
    return seconds["audited"] - seconds["bare"]


def added_time(command: list[str], pairs: int) -> Iterator[Row]:
    added_seconds(command)  # brings the files into the page cache
    added = median_interval([added_seconds(command) for _ in range(pairs)])
    yield Row(
        " ".join(command),
        f"{added.median * 1e3:.1f} ms (95%: {added.low * 1e3:.1f} to {added.high * 1e3:.1f}; "
        f"{pairs} pairs)",
        f"at most {LIMIT_SECONDS * 1e3:.0f} ms",
        added.against(LIMIT_SECONDS),
        asdict(added),
    )


if __name__ == "__main__":
    main(
        __doc__,
        {
            "true": partial(added_time, ["true"], 40),
            "sleep": partial(added_time, ["sleep", "0.15"], 12),
        },
    )
