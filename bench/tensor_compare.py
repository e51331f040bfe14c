"""How fast does `assay diff` compare tensors, and in how much memory?

Assay's times are those of the whole command on files in the page cache. Its rivals start with the
same bytes already mapped, and use one thread, as they do for anyone who calls them. Each ratio is
the median of alternating pairs. Rates count the bytes of one file. It needs 4 GiB under $TMPDIR.
"""

import ctypes
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from claims import Json
from harness import ASSAY, MIB, Row, main, median_interval, run, verdict

PAIRS = 11
LARGE_SHAPE = (17_000, 17_000)  # 1.08 GiB of float32
METRIC_ELEMENTS = 1 << 26
LEAST_SHARE_OF_MEMCMP = 0.8
LEAST_TIMES_NUMPY = 5
LIMIT_BYTES = 256 * MIB

# Linux starts a child's peak at its parent's, so the parent must be a small one.
PEAK_SCRIPT = """
import resource, subprocess, sys
assert subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL) == 1
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


def diff(reference: Path, candidate: Path, *options: str) -> Json:
    """The figures of the one tensor, which must pass."""
    command = [ASSAY, "diff", str(reference), str(candidate), "--format=json", *options]
    entry: Json = json.loads(run(command))["tensors"][0]
    return entry


def seconds_of(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def race(
    what: str, size: int, ours: Callable[[], object], rival: Callable[[], object], least: float
) -> Row:
    """How many times as fast as its rival Assay is."""
    os.sync()  # or writing the files back would compete for the cores
    pairs = []
    for pair in range(-1, PAIRS):
        order = 1 if pair % 2 else -1
        pairs.append([seconds_of(action) for action in (ours, rival)[::order]][::order])
    del pairs[0]  # the warm-up
    ratio = median_interval([rival_seconds / seconds for seconds, rival_seconds in pairs])
    rate, rival_rate = (size / statistics.median(side) / 1e9 for side in zip(*pairs, strict=True))
    measured = (
        f"{ratio.median:.2f} times ({ratio.low:.2f} to {ratio.high:.2f}): "
        f"{rate:.2f} against {rival_rate:.2f} GB/s"
    )
    outcome = "unresolved" if ratio.low < least <= ratio.high else verdict(ratio.low >= least)
    return Row(what, measured, f"at least {least} times", outcome, ratio.median)


def large_array() -> Any:
    return np.resize(np.random.default_rng(1).random(1009, np.float32), LARGE_SHAPE)


def exact() -> Iterator[Row]:
    memcmp = ctypes.CDLL(None).memcmp
    memcmp.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t]
    with tempfile.TemporaryDirectory(prefix="assay-bench-") as folder:
        paths = Path(folder, "a.npy"), Path(folder, "b.npy")
        for path in paths:
            np.save(path, large_array())
        a, b = (np.load(path, mmap_mode="r") for path in paths)
        rival = partial(memcmp, a.ctypes.data, b.ctypes.data, a.nbytes)
        if rival() != 0:
            raise RuntimeError("memcmp stopped early")
        ours = partial(diff, *paths)
        yield race("exact, against memcmp", a.nbytes, ours, rival, LEAST_SHARE_OF_MEMCMP)


def numpy_metrics(reference: Any, candidate: Any) -> dict[str, float]:
    """The same figures in single precision, which is NumPy's fastest way to them."""
    wide = np.promote_types(reference.dtype, np.float32)
    a, b = reference.astype(wide, copy=False), candidate.astype(wide, copy=False)
    differs = a != b
    error, magnitude = np.abs(a - b), np.abs(a)
    worst = error.argmax()
    relative = np.divide(error, magnitude, out=np.zeros_like(error), where=magnitude != 0)
    rms = math.sqrt(np.mean(np.square(error)))
    return {
        "differing_count": np.count_nonzero(differs),
        "failing_count": np.count_nonzero(error > 1),
        "first": differs.argmax(),
        "not_finite": sum(side.size - np.count_nonzero(np.isfinite(side)) for side in (a, b)),
        "max_absolute_error": error[worst],
        "max_relative_error": relative.max(),
        "rms_error": rms,
        "psnr_db": 20 * math.log10(magnitude.max() / rms),
    }


def metrics(dtype: str) -> Iterator[Row]:
    random = np.random.default_rng(2)
    values = random.standard_normal(METRIC_ELEMENTS, np.float32)
    noise = random.standard_normal(METRIC_ELEMENTS, np.float32) / 100
    with tempfile.TemporaryDirectory(prefix="assay-bench-") as folder:
        paths = Path(folder, "a.npy"), Path(folder, "b.npy")
        np.save(paths[0], values.astype(dtype))
        np.save(paths[1], (values + noise).astype(dtype))
        a, b = (np.asarray(np.load(path, mmap_mode="r")) for path in paths)
        ours, rival = partial(diff, *paths, "--atol=1"), partial(numpy_metrics, a, b)
        found, expected = ours(), rival()
        for key in expected.keys() - {"first", "not_finite"}:
            if not math.isclose(found[key], expected[key], rel_tol=1e-4):
                raise RuntimeError(f"{key} is {found[key]}, but NumPy gives {expected[key]}")
        yield race(f"metrics of {dtype}, against NumPy", a.nbytes, ours, rival, LEAST_TIMES_NUMPY)


def save_compressed(path: Path, array: Any) -> None:
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("array.npy", "w", force_zip64=True) as member,
    ):
        np.save(member, array)


def memory() -> Iterator[Row]:
    array = large_array()
    cases = [
        ("C order", "b.npy", np.save, "C"),
        ("Fortran order", "b.npy", np.save, "F"),
        ("compressed", "b.npz", save_compressed, "C"),
        ("compressed Fortran", "b.npz", save_compressed, "F"),
    ]
    with tempfile.TemporaryDirectory(prefix="assay-bench-") as folder:
        reference = Path(folder, "a.npy")
        np.save(reference, array)
        array[-1, -1] += 1  # the worst place: both passes go to the end
        for what, name, save, order in cases:
            candidate = Path(folder, name)
            save(candidate, np.asarray(array, order=order))
            command = [sys.executable, "-Sc", PEAK_SCRIPT, ASSAY, "diff", reference, candidate]
            start = time.perf_counter()
            peak_bytes = int(subprocess.check_output(list(map(str, command))))
            yield Row(
                f"peak memory, {what}",
                f"{peak_bytes / MIB:.0f} MiB for {array.nbytes / MIB:.0f} MiB a side, "
                f"in {time.perf_counter() - start:.1f} s",
                f"under {LIMIT_BYTES // MIB} MiB",
                verdict(peak_bytes < LIMIT_BYTES),
                peak_bytes,
            )
            candidate.unlink()


if __name__ == "__main__":
    by_dtype = {dtype: partial(metrics, dtype) for dtype in ("float16", "float32", "float64")}
    main(__doc__, {"exact": exact, **by_dtype, "memory": memory})
