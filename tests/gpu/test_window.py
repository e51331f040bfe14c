"""A window of a CUDA program that never ends."""

import re
import sys

import pytest

# One kernel and one wait a step, and a large allocation that is gone before the loop begins.
SERVER = """
import time, torch
early = torch.empty(4 << 30, dtype=torch.uint8, device="cuda")
del early
torch.cuda.empty_cache()
kept = torch.zeros(1 << 28, dtype=torch.uint8, device="cuda")
while True:
    torch.cuda.nvtx.range_push("step")
    kept.add_(1)
    torch.cuda.synchronize()
    torch.cuda.nvtx.range_pop()
    time.sleep(0.002)
"""


def test_every_figure_covers_the_same_window(audit):
    pytest.importorskip("torch")
    options = ["--kernels", "--live", "--delay=10", "--duration=1.5", "--exit-after"]
    result = audit([sys.executable, "-c", SERVER], *options)
    record = result.record
    print(result.stderr, record["window"], record["unavailable"])
    steps = result.phase("step")["count"]
    (kernel,) = record["kernels"]
    assert 100 < steps < record["wall_seconds"] / 0.002 + 2
    for count in [record["launches"], record["waits"]["count"], kernel["count"]]:
        assert abs(count - steps) <= 2
    assert record["device_time"]["missing_records"] == 0
    assert 1 << 28 < record["memory"]["peak_bytes"] < 4 << 30
    assert 20 < record["energy"]["joules"] / record["wall_seconds"] < 1000
    assert record["program"]["stopped_by"] == "exit-after"
    live_rate = float(re.search(r"([\d.]+) kernels/s", result.stderr)[1])
    assert 0 < live_rate < 1 / 0.002
