"""Counters, simulated time and digests, from C, C++ and libassay, and outside Assay."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from xxhash import xxh3_128_hexdigest

from support import by_name, reason

TESTS = Path(__file__).resolve().parents[1]
EVERY_MARK = "begin step count items 3 simulated 0.25 digest output text end"


def test_counters_give_totals_and_rates(measure):
    record = measure("repeat 1000 [ count steps 1 count loss 0.25 ] count loss -0.125").record
    totals = {"steps": 1000, "loss": 249.875}
    assert by_name(record["counters"], "total") == totals
    rates = {name: total / record["wall_seconds"] for name, total in totals.items()}
    assert by_name(record["counters"], "per_second") == pytest.approx(rates)
    assert "assay_simulated" in reason(record, "real_time_factor")


def test_the_real_time_factor_is_wall_over_simulated_time(measure):
    record = measure("repeat 100 [ begin step simulated 0.0001 end ] sleep 100").record
    assert record["simulated_seconds"] == pytest.approx(0.01)
    assert record["real_time_factor"] == pytest.approx(record["wall_seconds"] / 0.01)
    assert record["counters"] == []


def test_a_counter_leaves_out_what_is_no_number(measure):
    record = measure("count n 2 count n nan count n inf count n 3").record
    assert by_name(record["counters"], "total") == {"n": 5}
    assert "NaN" in " ".join(record["notes"])


def test_a_digest_is_the_xxh3_of_all_its_bytes(measure):
    steps = "digest short abc digest empty '' repeat 3000 [ digest long 0123456 ] digest short def"
    digests = measure(steps).record["digests"]
    outputs = {"short": b"abcdef", "empty": b"", "long": b"0123456" * 3000}
    assert by_name(digests, "xxh3_128") == {k: xxh3_128_hexdigest(v) for k, v in outputs.items()}
    assert by_name(digests, "bytes") == {name: len(data) for name, data in outputs.items()}


def check_every_mark(result, output):
    assert result.phase("step")["counters"] == [{"name": "items", "total": 3}]
    assert result.record["simulated_seconds"] == 0.25
    assert by_name(result.record["digests"], "xxh3_128") == {"output": xxh3_128_hexdigest(output)}


def test_the_header_alone_serves_strict_cpp(audit, tmp_path):
    flags = ["-std=c++11", "-Wall", "-Wextra", "-pedantic", "-Werror", f"-I{TESTS.parent}/include"]
    source, program = TESTS / "programs" / "marks.cpp", tmp_path / "marks"
    subprocess.run(
        [os.environ.get("CXX", "g++"), *flags, source, "-o", program, "-ldl"], check=True
    )
    check_every_mark(audit([program]), b"from C++")


THROUGH_LIBASSAY = """
import ctypes, sys
library = ctypes.CDLL(sys.argv[1])
library.assay_phase_begin(b"step")
library.assay_count(b"items", ctypes.c_double(3))
library.assay_simulated(ctypes.c_double(0.25))
library.assay_digest(b"output", b"a\\0b", ctypes.c_size_t(3))
library.assay_phase_end()
"""


def test_libassay_serves_other_languages(audit, build):
    command = [sys.executable, "-c", THROUGH_LIBASSAY, build / "lib" / "libassay.so"]
    check_every_mark(audit(command), b"a\0b")


@pytest.mark.parametrize("agent", ["", "absent.so", "lib/assay/libassay-agent.so"])
def test_outside_assay_marks_are_silent_and_keep_errno(build, truth, tmp_path, agent):
    environment = {**os.environ, "ASSAY_AGENT": agent and str(build / agent)}
    environment.pop("ASSAY_SOCKET", None)
    result = subprocess.run(
        truth(EVERY_MARK), env=environment, cwd=tmp_path, capture_output=True, check=False
    )
    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("first", ["begin a", "end", "count a 1", "simulated 1", "digest a b"])
def test_the_mark_that_attaches_the_agent_keeps_errno(measure, first):
    result = measure(f"{first} {EVERY_MARK}")  # the program checks errno itself
    assert result.phase("step")["count"] == 1
