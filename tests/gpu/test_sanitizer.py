"""Assay's kernels, and those of the examples and of this suite, under compute-sanitizer.

It takes the place of the agent's CUPTI, so the programs run bare. Left out are the candidates that
are wrong on purpose, and the modes that only keep time, kill themselves or overlap two kernels.
"""

import re
import subprocess

import pytest

from captures import write_candidate

LIMIT_SECONDS = 120
PROGRAMS = [
    "tests/bin/cuda-fingerprints",
    "tests/bin/cuda-capture memory awkward launches hopper twins series graphs subjects",
    "tests/bin/cuda-truth launches",
    "tests/bin/cuda-truth graph",
    "tests/bin/cuda-truth copies",
    "tests/bin/cuda-truth waits",
    "tests/bin/cuda-memory allocations",
    "tests/bin/cuda-memory capture",
    "tests/bin/cuda-memory driver",
    "bin/assay-example-spikes --device cuda --ms 3 --neurons 3000 --edge-count 200000",
    "bin/assay-example-spikes --device cuda --ms 10 --neurons 3000 --edge-count 200000 --tuned",
    "bin/assay-example-attention",
]
# Racecheck looks only at shared memory. These have none, and run for long.
LONG_PROGRAMS = [
    "tests/bin/cuda-counters graph",
    "tests/bin/cuda-truth device-bound",
]


class Sanitizer:
    def __init__(self, program, tool, log):
        self.log = log
        # Assay and the programs try calls that may fail, and check each result themselves.
        options = ["--report-api-errors=no", "--error-exitcode=86", "--target-processes=all"]
        self.command = [program, f"--tool={tool}", f"--log-file={log}", *options]

    def run(self, *command, is_clean=True):
        # `timeout` ends the whole process group, so a stuck program doesn't keep the card.
        limit = ["timeout", "-s", "KILL", str(LIMIT_SECONDS)]
        ran = subprocess.run([*limit, *self.command, *command], check=False)
        print(self.log.read_text()[:4000])
        assert (ran.returncode == 0) == is_clean


@pytest.fixture(params=["memcheck", "racecheck", "synccheck"])
def sanitizer(request, cuda_tool, tmp_path):
    return Sanitizer(cuda_tool("compute-sanitizer"), request.param, tmp_path / "log")


memcheck_only = pytest.mark.parametrize("sanitizer", ["memcheck"], indirect=True)


def run_line(build, sanitizer, line):
    program, *arguments = line.split()
    if not (build / program).exists():
        pytest.skip("needs a build with the tests, the examples and nvcc")
    sanitizer.run(build / program, *arguments)


def short(line):
    return line.split("bin/")[1]


@pytest.mark.parametrize("line", PROGRAMS, ids=short)
def test_a_program_is_clean(build, sanitizer, line):
    run_line(build, sanitizer, line)


@memcheck_only
@pytest.mark.parametrize("line", LONG_PROGRAMS, ids=short)
def test_a_long_program_is_clean(build, sanitizer, line):
    run_line(build, sanitizer, line)


@pytest.mark.parametrize("sanitizer", ["memcheck", "synccheck"], indirect=True)
def test_the_pools_are_clean(build, sanitizer):
    """Racecheck doesn't finish this in a test's time. It sees the same kernel in other modes."""
    run_line(build, sanitizer, "tests/bin/cuda-memory pools")


@memcheck_only
def test_the_kernels_of_a_task_are_clean(build, sanitizer, capfd):
    run_line(build, sanitizer, "tests/bin/task-steps-cuda bench reads:0 races:0 pairs=2")
    assert int(re.search(r'"status": 0, "runs": (\d+)', capfd.readouterr().out)[1]) >= 2


@pytest.fixture(scope="module")
def capture(workshop):
    return workshop.capture("subjects", "-k", "as_source", "--reachable").path


def test_the_kernels_of_a_replay_are_clean(build, sanitizer, capture, tmp_path):
    """A replay restores, poisons, compares, empties the cache and holds a stream."""
    candidate = write_candidate(tmp_path, "as_source", "do_job(out, in);")
    options = ["--candidate", candidate, "--runs=2", "--pairs=2", "--l2=cold"]
    sanitizer.run(build / "bin" / "assay", "replay", capture, "-o", tmp_path / "record", *options)


@memcheck_only
def test_a_planted_write_is_found(build, sanitizer, capture, tmp_path):
    candidate = write_candidate(tmp_path, "as_source", "out[1ull << 40] = 1;")
    options = ["--candidate", candidate, "--runs=1", "-o", tmp_path / "record"]
    sanitizer.run(build / "bin" / "assay", "replay", capture, *options, is_clean=False)
    assert "Invalid __global__ write" in sanitizer.log.read_text()
