"""assay compare --cache, against what mincore tells the compared program itself."""

import contextlib
import mmap
import os
import shlex
import sys

import numpy as np
import pytest
from safetensors.numpy import save_file

from support import MIB

pytest_plugins = ["comparing"]
ONE_PAIR = "--pairs 1 --warmup 0 --cache-file model.safetensors"
PRINT_PAGES = """
import ctypes, mmap
with open("model.safetensors", "r+b") as file:
    mapped = mmap.mmap(file.fileno(), 0)
pages = ctypes.create_string_buffer(-(-len(mapped) // mmap.PAGESIZE))
start = ctypes.byref(ctypes.c_char.from_buffer(mapped))
assert ctypes.CDLL(None).mincore(start, ctypes.c_size_t(len(mapped)), pages) == 0
print("".join(str(page & 1) for page in pages.raw))
"""
PROBE = shlex.join([sys.executable, "-ISc", PRINT_PAGES])
DROP = "--prepare 'dd if=model.safetensors iflag=nocache count=0'"


@pytest.fixture
def checkpoint(tmp_path):
    """A resident file of three tensors. Gives the pages that hold any of the middle one, b."""
    path = tmp_path / "model.safetensors"
    tensors = {name: np.full(4 * MIB, ord(name), np.uint8) for name in "abc"}
    save_file({**tensors, "empty": np.zeros(0, np.uint8)}, path)
    start = path.read_bytes().index(b"b" * 64)
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        with contextlib.suppress(BlockingIOError):
            if os.preadv(file.fileno(), [bytearray(1)], 0, os.RWF_NOWAIT):
                pytest.skip("this file system keeps its files in memory")
    path.read_bytes()
    return slice(start // mmap.PAGESIZE, -(-(start + 4 * MIB) // mmap.PAGESIZE))


@pytest.mark.usefixtures("checkpoint")
def test_each_state_is_set_after_prepare_and_reported_apart(compare):
    options = "--cache warm,evicted --prepare 'cat model.safetensors >/dev/null' --warmup 1"
    result = compare(f"--pairs 1 --cache-file model.safetensors {options}", PROBE, PROBE)
    assert result.of_runs("condition") == ["warm"] * 4 + ["evicted"] * 4
    assert result.of_runs("warmup") == [True, True, False, False] * 2
    assert [set(pages.strip()) for pages in result.of_runs("stdout")] == [{"1"}] * 4 + [{"0"}] * 4
    assert result.of_runs("resident_percent") == [100] * 4 + [0] * 4
    assert [item["condition"] for item in result.judged] == ["warm", "evicted"]
    assert "resident before each run" in result.text


@pytest.mark.usefixtures("checkpoint")
def test_each_state_has_its_own_verdict(compare, prints):
    options = "--cache evicted,warm --cache-file model.safetensors --metric value --pairs 7 -w 0"
    result = compare(f"{options} --require faster", prints(2), prints(*[1] * 7, *[4] * 7), status=1)
    assert "B is faster when evicted" in result.text
    assert "B is slower when warm" in result.text


def test_evicting_a_tensor_touches_nothing_else(compare, checkpoint):
    result = compare(f"{ONE_PAIR} --cache evicted --cache-tensor b", PROBE, PROBE)
    for run in result.record["runs"]:
        pages = run["stdout"].strip()
        assert set(pages[: checkpoint.start] + pages[checkpoint.stop :]) == {"1"}
        share = pages[checkpoint].count("1") / len(pages[checkpoint])
        assert run["resident_percent"] == pytest.approx(100 * share, abs=0.2)
        assert share < 0.6  # the kernel keeps a large page that the tensor covers only in part


def test_warming_a_tensor_touches_nothing_else(compare, checkpoint):
    result = compare(f"{ONE_PAIR} --cache warm --cache-tensor b {DROP}", PROBE, PROBE)
    for pages in result.of_runs("stdout"):
        assert set(pages[checkpoint]) == {"1"}
        assert "1" not in pages[: checkpoint.start] + pages[checkpoint.stop :]
    assert result.of_runs("resident_percent") == [100, 100]


@pytest.mark.usefixtures("checkpoint")
def test_an_eviction_that_the_kernel_ignores_is_reported(compare, tmp_path):
    with (
        (tmp_path / "model.safetensors").open("rb") as file,
        mmap.mmap(file.fileno(), 0, mmap.MAP_SHARED | mmap.MAP_POPULATE, mmap.PROT_READ),
    ):
        result = compare(f"{ONE_PAIR} --cache evicted", "true", "true")
    assert result.of_runs("resident_percent") == [100, 100]
    assert "Eviction is only advice" in result.text


@pytest.mark.usefixtures("checkpoint")
@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("model.safetensors --cache-tensor unknown", "unknown"),
        ("model.safetensors --cache-tensor empty", "empty"),
        ("absent", "absent"),
    ],
)
def test_what_cannot_be_cached_is_refused(assay, words, cause):
    result = assay(
        "compare", "--cache=warm", "--cache-file", *words.split(), "true", "true", status=2
    )
    assert cause in result.stderr
