"""What does it take to summarise ten million kernel events?

`assay verify` hashes a synthetic record and recomputes every figure from its raw data. Its peak
memory is an upper bound, because Linux starts a child's peak at that of this script.
"""

import os
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from claims import figure
from harness import (
    ASSAY,
    MIB,
    Row,
    built_program,
    main,
    new_record_path,
    read_record,
    run,
    verdict,
)

EVENTS = 10_000_000
RUNS = 3
LIMIT_SECONDS = 5
LIMIT_BYTES = 256 * MIB


def verify(record: Path) -> tuple[float, int]:
    """Wall seconds and peak resident bytes."""
    start = time.perf_counter()
    process = subprocess.Popen([ASSAY, "verify", str(record)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise RuntimeError(f"assay verify gave {process.returncode}")
    return seconds, usage.ru_maxrss * 1024


def summarise() -> Iterator[Row]:
    record = new_record_path()
    run([built_program("make-kernel-record"), str(record), str(EVENTS)])
    summarised = figure(read_record(record), "device_time.kernel_records")
    if summarised != EVENTS:
        raise RuntimeError(f"the record has {summarised} kernel events, not {EVENTS}")
    runs = [verify(record) for _ in range(RUNS)]
    seconds = statistics.median(seconds for seconds, _ in runs)
    peak_bytes = max(peak for _, peak in runs)
    yield Row(
        f"time, median of {RUNS}",
        f"{seconds:.2f} s",
        f"at most {LIMIT_SECONDS} s",
        verdict(seconds <= LIMIT_SECONDS),
        seconds,
    )
    yield Row(
        "peak memory",
        f"{peak_bytes / MIB:.0f} MiB",
        f"at most {LIMIT_BYTES // MIB} MiB",
        verdict(peak_bytes <= LIMIT_BYTES),
        peak_bytes,
    )


if __name__ == "__main__":
    main(__doc__, {"assay verify": summarise})
