"""`assay capture --list`, `--launch`, `--exit-after` and the window, on real OpenCL programs."""

import json
import os
import shlex
import signal
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from support import read_line, told, unwrapped

SCENES = Path(__file__).with_name("opencl_launches.py")
NO_SUCH_ID = "0123456789"
FOREVER = "repeat 100000 [ launch quick finish sleep 5 ]"


def table(result, *keys):
    return [tuple(row[key] for key in keys) for row in result.record["listed"]]


def earlier_runs(result):
    """`quick` counts its launches in the first word of its buffer, and so does `bump`."""
    return [struct.unpack_from("<i", each["regions"][0]["before"])[0] for each in result.launches]


def shell(*commands, separator="; "):
    return ["sh", "-c", separator.join(shlex.join(map(str, each)) for each in commands)]


def test_an_id_holds_whatever_came_first(take_capture, truth):
    def worker(rank, trials):
        steps = f"""open repeat {trials} [ launch quick ] launch slow
            begin step begin decode repeat {3 + rank} [ launch quick ] end end finish"""
        return ["env", f"RANK={rank}", *truth(steps)]

    listed = take_capture(shell(worker(0, 700), worker(1, 20)), "--list", "-k", "quick")
    assert table(listed, "process", "rank", "phase", "name", "count") == [
        ("truth", "0", "", "quick", 700),
        ("truth", "0", "step/decode", "quick", 3),
        ("truth", "1", "", "quick", 20),
        ("truth", "1", "step/decode", "quick", 4),
    ]
    assert (listed.record["status"], listed.record["captured"]) == ("passed", [])
    ids = [row["id"] for row in listed.record["listed"]]
    assert "truth rank 1, phase step/decode" in listed.stderr
    assert f"{ids[3]} quick" in listed.stderr

    options = ["--launch", ids[3], "--launch", ids[1].upper(), "--skip=1", "--count=2"]
    picked = take_capture(shell(worker(1, 50), worker(0, 10)), *options)
    assert earlier_runs(picked) == [51, 52, 11, 12]
    assert [each["launch_id"] for each in picked.record["captured"]] == [ids[3]] * 2 + [ids[1]] * 2
    assert "listed" not in picked.record


def test_the_grid_tells_trials_apart(take_capture):
    program = [sys.executable, "-W", "ignore", SCENES, "tuning"]
    listed = take_capture(program, "--list")
    assert table(listed, "process", "grid", "block", "count") == [
        ("python opencl_launches.py", [64, 1, 1], [block, int(block > 0), int(block > 0)], count)
        for block, count in [(0, 2), (8, 2), (16, 2)]
    ]
    # People keep IDs in scripts, so this must not change.
    assert listed.record["listed"][2]["id"] == "3bed155233"
    assert earlier_runs(take_capture(program, "--launch=3bed155233")) == [4]


def test_processes_that_are_alike_share_a_row(take_capture, truth):
    worker = truth("open thread [ repeat 500 [ launch quick ] ] repeat 500 [ launch quick ] join")
    listed = take_capture(shell(worker, worker, ["wait"], separator=" & "), "--list")
    assert table(listed, "processes", "count") == [(2, 2000)]


def test_an_id_that_never_appears_fails_and_shows_what_did(take_capture, truth):
    program = truth("open repeat 9 [ launch quick ] launch slow finish")
    missed = take_capture(program, "--launch", NO_SUCH_ID, status=1)
    assert table(missed, "name", "count") == [("quick", 9), ("slow", 1)]
    assert f"--launch {NO_SUCH_ID} never appeared" in missed.stderr
    quick, slow = (row["id"] for row in missed.record["listed"])
    half = take_capture(program, "--launch", quick, "--launch", slow, "--skip=1", status=1)
    assert [pick["saved"] for pick in half.record["picked"]] == [1, 0]
    assert "--skip passed over 1" in unwrapped(half.stderr)


def test_an_empty_list_fails(take_capture, truth):
    result = take_capture(truth("open launch quick finish"), "--list", "-k", "slow", status=1)
    assert (result.record["listed"], result.record["kernels"][0]["name"]) == ([], "quick")


def test_exit_after_ends_every_process(take_capture, truth):
    work = f"open launch slow {FOREVER}"
    program = truth(f"fork [ catch 15 new-session stamp-pid child sleep 600000 ] {work}")
    result = take_capture(program, "-k", "slow|quick", "--exit-after")
    assert (result.names, result.record["status"]) == (["slow", "quick"], "passed")
    assert "by --exit-after" in result.stderr
    with pytest.raises(ProcessLookupError):
        os.kill(int(told(result.stdout, "child")[0]), 0)

    row = result.record["captured"][1]["launch_id"]
    again = take_capture(truth(work), "--launch", row, "--skip=5", "--count=2", "--exit-after")
    assert earlier_runs(again) == [5, 6]


def test_a_refusal_ends_the_program_too(take_capture, truth):
    options = ["-k.", "--max-size=1", "--exit-after"]
    assert (
        "--max-size" in take_capture(truth(f"open {FOREVER}"), *options, status=1).reasons["quick"]
    )


def test_launches_outside_the_window_are_left_out(take_capture, truth):
    early = take_capture(truth("open launch quick finish"), "-k.", "--delay=10m", status=1)
    assert early.reasons == {"quick": "it ran only outside the window"}
    late = take_capture(truth("sleep 50 open launch quick"), "--list", "--duration=20ms", status=1)
    assert late.record["listed"] == []


def test_the_end_of_the_window_ends_the_program(take_capture):
    options = ["-k.", "--duration=100ms", "--exit-after"]
    program = take_capture(["sleep", "600"], *options, status=1).record["program"]
    assert (program["exit_status"], program["stopped_by"]) == (0, "exit-after")


@pytest.mark.parametrize(
    ("number", "send"), [(signal.SIGINT, os.killpg), (signal.SIGTERM, os.kill)]
)
def test_a_stop_leaves_a_complete_record(build, truth, assay, tmp_path, number, send):
    words = [build / "bin" / "assay", "capture", "-o", tmp_path / "record", "-kquick", "--count=9"]
    program = truth("open launch quick launch quick finish stamp ready sleep 600000")
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*words, "--", *program], start_new_session=True, **streams) as process:
        read_line(process.stdout)
        send(process.pid, number)
        assert process.wait(60) == 128 + number
    record = json.loads((tmp_path / "record" / "record.json").read_text())
    assert (len(record["captured"]), record["program"]["stopped_by"]) == (2, "user")
    assay("verify", tmp_path / "record")
    assert assay("report", tmp_path / "record").stdout.splitlines()[0].endswith(" stopped")
    assay("replay", "--no-timing", tmp_path / "record")


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--launch=3"], "10 hexadecimal digits"),
        (["--launch=0x12345678"], "10 hexadecimal digits"),
        (["--list", "--skip=1"], "--list saves nothing"),
        (["--list", "--exit-after"], "--duration"),
    ],
)
def test_bad_usage_makes_no_record(assay, tmp_path, options, complaint):
    assert complaint in assay("capture", *options, "--", "true", status=2).stderr
    assert not list(tmp_path.iterdir())


def test_a_clean_stop_with_nothing_saved_is_a_failure(build, truth, tmp_path):
    script = "trap 'exit 0' TERM; \"$@\"; echo ready; while :; do sleep 0.05; done"
    program = ["sh", "-c", script, "sh", *truth("open launch quick finish")]
    words = [build / "bin" / "assay", "capture", "-o", tmp_path / "record", "-knothing"]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*words, "--", *program], **streams) as process:
        assert "ready\n" in process.stdout
        process.terminate()
        assert process.communicate(timeout=60)[1].splitlines()[0].endswith(" failed")
    assert process.returncode == 1
