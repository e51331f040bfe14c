"""Wall time, CPU time and peak memory over a tree of processes."""

import os
import shlex
import signal
import subprocess
import time

import pytest

from support import MIB, between, is_running, read_record, told, wait_until


def peak(result):
    return result.record["host_memory"]["peak_bytes"]


def test_wall_time_is_the_programs(measure):
    before = time.monotonic()
    result = measure("stamp first sleep 200 stamp last")
    outside = time.monotonic() - before
    assert between(result.stdout, "first", "last") <= result.record["wall_seconds"] <= outside
    assert result.record["cpu"]["seconds"] < 0.1


def test_cpu_time_adds_up_threads_children_and_grandchildren(measure):
    steps = """fork [ fork [ burn 150 stamp-cpu own ] burn 150 wait stamp-cpu own ]
        thread [ burn 150 ] burn 150 join wait stamp-cpu own"""
    result = measure(steps)
    cpu, own = result.record["cpu"], sum(told(result.stdout, "own"))
    assert own - 0.03 <= cpu["seconds"] <= own + 0.1
    assert cpu["percent"] == pytest.approx(100 * cpu["seconds"] / result.record["wall_seconds"])


def test_an_orphans_cpu_time_counts(audit, truth):
    orphan = shlex.join(truth("burn 300"))
    result = audit(["sh", "-c", f"({orphan} &) | cat"])
    assert 0.29 <= result.record["cpu"]["seconds"] < 0.5


def test_a_small_program_is_not_charged_assays_memory(measure):
    assert 0 < peak(measure("sleep 1")) < 5 * MIB


def test_a_brief_peak_is_caught(measure):
    assert 149 * MIB <= peak(measure("hold 150 release sleep 50")) < 170 * MIB


def test_pages_shared_by_forked_workers_count_once(measure):
    assert 99 * MIB <= peak(measure("hold 100 repeat 4 [ fork [ sleep 700 ] ] wait")) < 170 * MIB


def test_pages_of_separate_workers_add_up(measure):
    result = measure("repeat 3 [ fork [ hold 40 sleep 2000 ] ] wait")
    assert 120 * MIB <= peak(result) < 150 * MIB
    assert result.record["program"]["processes"] == 4


def test_workers_that_run_in_turn_do_not_add_up(measure):
    assert 59 * MIB <= peak(measure("repeat 3 [ fork [ hold 60 sleep 100 ] wait ]")) < 100 * MIB


def test_a_daemon_is_left_running_and_mentioned(start, truth, report, tmp_path):
    process = start(truth("fork [ new-session stamp-pid daemon await-input ] sleep 100"))
    (daemon,) = told(process.stdout.readline().decode(), "daemon")
    assert process.wait(60) == 0
    assert is_running(daemon)
    assert "left 1 process running" in " ".join(report(tmp_path / "record")["notes"])
    process.stdin.close()
    wait_until(lambda: not is_running(daemon))


def test_children_from_before_assay_are_neither_measured_nor_ended(build, tmp_path):
    shell = 'timeout 3 sh -c "while :; do :; done" >/dev/null 2>&1 & echo $!; exec "$@"'
    words = [
        build / "bin" / "assay",
        "run",
        "-o",
        tmp_path / "record",
        "--timeout=0.5",
        "sleep",
        "9",
    ]
    result = subprocess.run(["sh", "-c", shell, "sh", *words], capture_output=True, check=False)
    assert result.returncode == 124
    assert is_running(result.stdout)
    os.kill(int(result.stdout), signal.SIGTERM)
    assert read_record(tmp_path / "record")["cpu"]["seconds"] < 0.1


def test_a_child_out_of_the_agents_reach_makes_the_counts_unknown(audit, truth):
    child = shlex.join(truth("open launch quick finish sleep 800"))
    record = audit(["sh", "-c", f"{shlex.join(truth('open'))}; env -i PATH=$PATH {child}"]).record
    assert "never loaded" in record["unavailable"]["launches"]
