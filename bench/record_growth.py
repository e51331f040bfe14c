"""How fast does a default record grow for a steady loop?

The loop has two phases and a counter. The record's size is read twice while it runs, which leaves
out what is written once, at the start and at the end.
"""

import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from harness import (
    Row,
    cuda_truth,
    main,
    new_record_path,
    opencl_loop,
    read_record,
    under_assay,
    verdict,
)

LIMIT_BYTES_PER_HOUR = 5e6
SETTLING_SECONDS = 5
WINDOW_SECONDS = 15
LOOP_SECONDS = SETTLING_SECONDS + WINDOW_SECONDS + 1


def size_bytes(record: Path) -> int:
    """Of the raw data. record.json is replaced, and doesn't grow with time."""
    return sum(file.stat().st_size for file in record.glob("*.zst"))


def growth(what: str, command: list[str]) -> Iterator[Row]:
    record = new_record_path()
    with subprocess.Popen(under_assay(record, command, "--quiet"), stdout=subprocess.PIPE) as assay:
        time.sleep(SETTLING_SECONDS)
        start, start_bytes = time.monotonic(), size_bytes(record)
        time.sleep(WINDOW_SECONDS)
        seconds, grown_bytes = time.monotonic() - start, size_bytes(record) - start_bytes
        assay.communicate()
    launches = read_record(record)["launches"]
    if assay.returncode != 0 or not launches or grown_bytes <= 0:
        raise RuntimeError(
            f"{what}: status {assay.returncode}, {launches} launches, {grown_bytes} bytes written"
        )
    bytes_per_hour = grown_bytes / seconds * 3600
    yield Row(
        f"{what}, {launches / LOOP_SECONDS:.0f} steps a second",
        f"{bytes_per_hour / 1e6:.2f} MB an hour ({grown_bytes} bytes in {seconds:.0f} s)",
        f"at most {LIMIT_BYTES_PER_HOUR / 1e6:.0f} MB",
        verdict(bytes_per_hour <= LIMIT_BYTES_PER_HOUR),
        {"bytes_per_hour": bytes_per_hour},
    )


if __name__ == "__main__":
    main(
        __doc__,
        {
            "CUDA": lambda: growth("CUDA", cuda_truth("stalled-on-waits", str(LOOP_SECONDS))),
            "OpenCL": lambda: growth("OpenCL", opencl_loop(LOOP_SECONDS)),
        },
    )
