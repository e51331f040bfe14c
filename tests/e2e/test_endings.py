"""However a program ends, forks or starts others, it does so as without Assay and is recorded."""

import os
import shlex
import signal
import subprocess
import sys

import pytest
from xxhash import xxh3_128_hexdigest

from support import between, by_name, is_running, reason, told, unwrapped

ENDINGS = [
    ("exit 42", 42, None),
    ("_exit 0", 0, None),
    ("_exit 7", 7, None),
    (f"raise {signal.SIGSEGV:d}", 139, signal.SIGSEGV),
    (f"raise {signal.SIGABRT:d}", 134, signal.SIGABRT),
    (f"raise {signal.SIGKILL:d}", 137, signal.SIGKILL),
]


@pytest.mark.parametrize(("ending", "status", "killer"), ENDINGS)
def test_everything_up_to_the_end_is_kept(measure, ending, status, killer):
    steps = "open begin work sleep 100 repeat 25 [ launch quick count steps 1 ] finish digest out x"
    result = measure(f"{steps} stamp last {ending}", status=status)
    record = result.record
    assert record["status"] == ("failed" if status else "passed")
    assert (record["program"]["exit_status"], record["program"]["signal"]) == (status, killer)
    assert record["launches"] == result.phase("work")["launches"] == 25
    assert by_name(record["counters"], "total") == {"steps": 25}
    assert by_name(record["digests"], "xxh3_128") == {"out": xxh3_128_hexdigest(b"x")}
    assert 0.1 <= result.phase("work")["host_seconds"] <= record["wall_seconds"]
    assert told(result.stdout, "last")


def test_the_wait_that_a_program_is_killed_in_counts(measure):
    steps = "open launch-gated 60000 thread [ sleep 1000 raise 9 ] finish"
    record = measure(steps, status=137).record
    assert record["waits"]["count"] == 1
    assert 0.3 <= record["waits"]["seconds"] <= record["wall_seconds"]


def test_a_forked_child_adds_only_its_own_work(measure):
    child = "fork [ end begin child count n 10 digest out child end ]"
    result = measure(f"begin parent count n 1 digest out a repeat 3 [ {child} ] wait digest out b")
    assert by_name(result.record["counters"], "total") == {"n": 31}
    assert by_name(result.record["phases"], "count") == {"parent": 1, "child": 3}
    hashes = [digest["xxh3_128"] for digest in result.record["digests"]]
    assert hashes == [xxh3_128_hexdigest(output) for output in [b"ab"] + 3 * [b"child"]]


def test_forking_while_other_threads_mark_does_not_hang(measure):
    marker = "thread [ repeat 20000 [ begin busy digest out x end ] ]"
    steps = f"{marker} {marker} repeat 40 [ fork [ begin busy digest out y count n 1 end ] ] wait"
    result = measure(f"{steps} join", "--timeout=60", "--range=busy")
    assert by_name(result.record["counters"], "total") == {"n": 40}
    assert result.phase("busy")["count"] == 40040


def test_a_childs_open_phase_ends_with_the_child(measure):
    result = measure("stamp a fork [ begin left _exit 0 ] wait stamp b sleep 1000")
    assert result.phase("left")["host_seconds"] < between(result.stdout, "a", "b") + 0.5


def test_subprocesses_are_counted_though_python_closes_descriptors(audit, truth):
    child = truth("open begin child repeat 5 [ launch quick ] finish end")
    script = f"import subprocess\nfor _ in range(2): subprocess.run({child}, check=True)"
    result = audit([sys.executable, "-c", script], "--kernels")
    assert (result.record["launches"], result.phase("child")["count"]) == (10, 2)
    assert by_name(result.record["kernels"], "count") == {"quick": 10}
    assert len(result.record["devices"]) == 1


def test_a_program_that_closes_its_descriptors_is_still_followed(measure):
    steps = "begin all count n 1 close-descriptors sleep 400 count n 1 begin late end end"
    result = measure(steps)
    assert by_name(result.record["counters"], "total") == {"n": 2}
    assert result.phase("late")["count"] == 1
    assert result.phase("all")["host_seconds"] >= 0.4


def test_closing_descriptors_does_not_end_an_open_phase(measure):
    result = measure("begin all sleep 50 close-descriptors sleep 400 _exit 0")
    assert result.phase("all")["host_seconds"] >= 0.4


def test_a_timeout_ends_the_program_and_all_its_children(measure):
    stubborn = f"fork [ new-session catch {signal.SIGTERM:d} stamp-pid pid sleep 90000 ]"
    steps = f"{stubborn} fork [ stamp-pid pid sleep 90000 ] count n 1 stamp-pid pid sleep 90000"
    result = measure(steps, "--timeout", "1s", status=124)
    pids = told(result.stdout, "pid")
    assert len(pids) == 3
    assert not any(map(is_running, pids))
    assert result.record["program"]["timed_out"]
    assert 1 <= result.record["wall_seconds"] < 30
    assert by_name(result.record["counters"], "total") == {"n": 1}


def test_a_timeout_that_is_not_reached_changes_nothing(measure):
    assert not measure("exit 5", "--timeout", "1h", status=5).record["program"]["timed_out"]


@pytest.mark.parametrize(
    ("command", "status"),
    [("no-such-program", 127), ("./orphan", 127), ("./data", 126), ("./", 126)],
)
def test_a_program_that_cannot_start_gets_a_shells_status(audit, tmp_path, command, status):
    (tmp_path / "data").write_text("")
    (tmp_path / "orphan").write_text("#!/no/such/interpreter\n")
    (tmp_path / "orphan").chmod(0o755)
    result = audit([command], status=status)
    assert result.record["status"] == "error"
    assert "didn't start" in reason(result.record, "wall_seconds")
    assert "didn't start" in result.stderr


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        (["run", "./windows"], 127, "./windows has Windows line ends"),
        (["capture", "-k", ".", "./windows"], 127, "./windows has Windows line ends"),
        (["compare", "true", "A=1 ./windows 2"], 2, "./windows has Windows line ends"),
        (["run", "sleep 1"], 127, "'sleep 1' was taken as one program's name"),
    ],
)
def test_a_hidden_cause_of_not_starting_is_named(assay, tmp_path, words, status, cause):
    (tmp_path / "windows").write_bytes(b"#!/bin/sh\r\ntrue\r\n")
    (tmp_path / "windows").chmod(0o755)
    assert cause in assay(*words, status=status).stderr


def test_no_cause_is_made_up(assay, tmp_path):
    (tmp_path / "mixed").write_bytes(b"#!/usr/bin/env -S sh -c 'exit 3' \r\n")
    (tmp_path / "mixed").chmod(0o755)
    assert "line ends" not in assay("run", "./mixed", status=3).stderr
    assert "line ends" not in assay("compare", "./mixed", "true", status=1).stderr
    assert "quotes" not in assay("run", "./my folder/absent", status=127).stderr


def test_the_standard_streams_are_the_programs(audit):
    text = "a line of input\n" * 50000
    result = audit(["sh", "-c", "cat; echo complaint >&2"], "--quiet", input=text)
    assert (result.stdout, result.stderr) == (text, "complaint\n")


def test_unread_input_is_left_for_the_next_reader(audit, tmp_path):
    (tmp_path / "input").write_text("first\nsecond\n")
    with open(tmp_path / "input") as lines:
        assert audit(["sh", "-c", "read word; echo $word"], stdin=lines).stdout == "first\n"
        assert lines.read() == "second\n"


def with_and_without_assay(build, tmp_path, launcher, command):
    audited = [build / "bin" / "assay", "run", "-o", tmp_path / "record", "--"]
    return [
        subprocess.run([*launcher, *prefix, *command], capture_output=True, check=True).stdout
        for prefix in [audited, []]
    ]


@pytest.mark.parametrize("redirection", ["", "7</dev/null", "<&-", "2>&-"])
def test_the_program_has_the_same_descriptors(build, tmp_path, redirection):
    launcher = ["sh", "-c", f'exec "$@" {redirection}', "sh"]
    audited, alone = with_and_without_assay(build, tmp_path, launcher, ["ls", "/proc/self/fd"])
    assert audited == alone != b""


UNUSUAL_PARENT = """
import os, resource, signal, sys
for number in (signal.SIGINT, signal.SIGHUP, signal.SIGCHLD):
    signal.signal(number, signal.SIG_IGN)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
resource.setrlimit(resource.RLIMIT_NOFILE, (150, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
os.umask(0o027)
os.execvp(sys.argv[1], sys.argv[1:])
"""


@pytest.mark.parametrize("launcher", [[], [sys.executable, "-c", UNUSUAL_PARENT]])
def test_the_program_has_the_same_signal_settings_and_limits(build, tmp_path, launcher):
    pattern = "^(SigBlk|SigIgn|Umask|NSpgid|NSsid|Max )"
    command = ["grep", "-hE", pattern, "/proc/self/status", "/proc/self/limits"]
    audited, alone = with_and_without_assay(build, tmp_path, launcher, command)
    assert audited == alone
    assert b"Max open files" in alone


def test_without_the_agent_the_environment_is_untouched(audit):
    alone = subprocess.check_output(["env", "-0"], env=dict(os.environ), text=True)
    assert audit(["env", "-0"], "--no-agent").stdout == alone


@pytest.mark.parametrize(
    ("launcher", "options", "why"),
    [
        ("env -u OPENCL_LAYERS -u ASSAY_AGENT", (), "the agent never loaded"),
        ("env -u ASSAY_SOCKET", (), "the agent never loaded"),
        ("", ("--no-agent",), "--no-agent"),
    ],
)
def test_unseen_work_is_never_a_bare_zero(audit, truth, launcher, options, why):
    program = truth("open launch quick download 4 tell-runs")
    result = audit([*shlex.split(launcher), *program], *options)
    assert told(result.stdout, "runs") == [1]
    for path in ["launches", "copies.bytes", "waits.count", "diagnosis.kind"]:
        assert why in reason(result.record, path)
    assert why in unwrapped(result.stderr)
    assert "Launches" not in result.stderr
    assert result.record["cpu"]["seconds"] > 0


def test_an_audit_inside_an_audit_counts_once(audit, build, truth, report, tmp_path):
    inner = [build / "bin" / "assay", "run", "-o", "inner", "--"]
    outer = audit([*inner, *truth("open launch quick launch quick finish")])
    assert report(tmp_path / "inner")["launches"] == 2
    assert "never loaded" in reason(outer.record, "launches")
