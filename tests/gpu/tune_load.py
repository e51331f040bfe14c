"""Sweeps the loader's settings on cuda:0, to choose its defaults.

    PYTHONPATH=tests python tests/gpu/tune_load.py BUILD FILE warm|evicted SECONDS [SETTINGS...]

Each load opens the checkpoint anew, so threads and pinning are inside its time. Unlike
`assay load --tune`, all share one process and none is verified, which makes it ten times quicker.
Without SETTINGS it changes one at a time, and keeps a change that gains. A FILE that doesn't
exist is made: 8 GiB in 128 tensors, or with `small` in its name 10,000 of 16 KiB.
"""

import ctypes as c
import json
import os
import struct
import sys
import time
from pathlib import Path

from loading import MIB, Checkpoint, Cuda, evict, pointer, size, u64

STEPS = {
    "warm": [
        "slot=256K slot=512K slot=2M slot=4M",
        "flights=2 flights=4 flights=8",
        "batch=0 batch=2",
        "streams=1 streams=4",
        "dispatcher=1",
        "threads=8 threads=12 threads=14 threads=15 threads=20",
        "depth=2 depth=4",
        "pin=1 pin=2",
        "align=1",
        "spin=0 spin=2000",
        "huge=0",
        "method=1",
    ],
    "evicted": ["threads=4 threads=48", "slot=256K slot=3M", "method=1"],
}


def make_file(path):
    count, length = (10_000, 16384) if "small" in path.name else (128, 64 * MIB)
    header = {
        f"t{i}": {"dtype": "U8", "shape": [length], "data_offsets": [i * length, (i + 1) * length]}
        for i in range(count)
    }
    spelt, data = json.dumps(header).encode(), os.urandom(length)
    spelt += b" " * (-len(spelt) % 8)
    with path.open("xb") as file:
        file.writelines([struct.pack("<Q", len(spelt)), spelt, *[data] * count])
        file.flush()
        os.fsync(file.fileno())  # or the kernel would write it out during the sweep


def pinned_rate(device, address, length):
    source, times = pointer(), []
    device.call("cuMemHostAlloc", c.byref(source), size(length), 0)
    for _ in range(5):
        start = time.perf_counter()
        device.call("cuMemcpyHtoDAsync_v2", u64(address), source, size(length), device.stream)
        device.call("cuStreamSynchronize", device.stream)
        times.append(time.perf_counter() - start)
    return length / min(times)


def main(build, path, state, seconds, *given):
    if not Path(path).exists():
        make_file(Path(path))
    device, parts, total = Cuda(), [], 0
    with Checkpoint(build, path) as model:
        for number, tensor in enumerate(model.listing["tensors"]):
            parts.append((number, 0, tensor["size_bytes"], total))
            total += -(-tensor["size_bytes"] // 512) * 512
    start = device.allocate(total)
    parts = [(*part[:3], start + part[3]) for part in parts]
    limit = pinned_rate(device, start, min(total, 256 * MIB))
    print(f"pinned copy {limit / 1e9:.1f} GB/s", flush=True)

    def rate(settings):
        with Checkpoint(build, path) as model:
            for file in model.listing["files"] if state == "evicted" else ():
                evict(file["path"])
            report = model.load(parts, device, tuning=settings.strip(",").encode())
        found = (report.cached_bytes + report.direct_bytes) / report.seconds
        print(
            f"{found / 1e9:6.2f} {found / limit:4.0%} prep {report.preparation_seconds * 1e3:4.1f}",
            f"ms {report.threads}t {report.direct_bytes >> 20}M direct",
            f"{settings} {report.fallback.decode()}",
            flush=True,
        )
        return found

    for _ in range(2 if state == "warm" else 0):
        rate("method=1")
    deadline, best = time.monotonic() + float(seconds), ""
    while time.monotonic() < deadline:
        for step in [" ".join(given)] if given else STEPS[state]:
            rates = {best: rate(best) * 1.02} if time.monotonic() < deadline else {}
            for change in step.split():
                name = change.split("=")[0] + "="
                kept = [one for one in best.split(",") if one and not one.startswith(name)]
                settings = change if given else ",".join([*kept, change])
                if time.monotonic() < deadline:
                    rates[settings] = rate(settings)
            best = best if given else max(rates, key=rates.get, default=best)
    print("best:", best or "the defaults")


if __name__ == "__main__":
    main(*sys.argv[1:])
