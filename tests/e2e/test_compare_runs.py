"""assay compare: how each run is started, recorded and ended, and how a comparison is cut short."""

import contextlib
import os
import pty
import signal
import string
import subprocess

import pytest

from support import MIB, is_running, read_record, wait_until

pytest_plugins = ["comparing"]
LINGER = "sleep 600 & echo $! >>children; setsid sleep 600 & echo $! $$ >>children"


def children(folder):
    path = folder / "children"
    return path.read_text().split() if path.exists() else []


@pytest.fixture
def stuck(build, script, tmp_path):
    """A comparison whose candidate has hung, with two children, in the fourth round."""
    hangs = script(f"[ $run = 3 ] || exit 0; {LINGER}; wait")
    words = [build / "bin" / "assay", "compare", "-o", "record", "-w", "0", "true", hangs]
    with subprocess.Popen(words, cwd=tmp_path, start_new_session=True) as process:
        try:
            wait_until(lambda: len(children(tmp_path)) == 3)
            yield process
        finally:
            process.kill()
            for pid in filter(is_running, children(tmp_path)):
                os.kill(int(pid), signal.SIGKILL)


def test_words_variables_and_empty_input(compare):
    commands = [r"""printf '%s|' 'a b' "c\"d" e\ f '$x' '' """, "NAME='x y' printenv NAME"]
    commands += ["printenv NAME", "cat"]
    result = compare("--pairs 1 -w 0", *commands, env={"NAME": "outer"}, input="typed")
    printed = [result.of_runs("stdout", arm)[0] for arm in "ABCD"]
    assert printed == ['a b|c"d|e f|$x||', "x y\n", "outer\n", None]
    assert not result.record["provenance"]["plan"]["through_shell"]


@pytest.mark.parametrize("command", ["echo b | tr b a", "echo $((1))>/dev/null; echo a"])
def test_if_one_command_needs_a_shell_all_get_one(compare, command):
    # Only the shell's own echo prints this option.
    result = compare("--pairs 1 -w 0", "echo --version", command)
    assert [result.of_runs("stdout", arm) for arm in "AB"] == [["--version\n"], ["a\n"]]
    assert "every command ran in one" in result.text


@pytest.mark.parametrize(("option", "warmups"), [("", 1), ("--warmup 0", 0), ("--warmup 3", 3)])
def test_warm_ups_come_first_and_every_run_is_a_new_process(compare, script, option, warmups):
    result = compare(f"--pairs 2 {option}", script("echo $$"), script("echo $$"))
    assert result.of_runs("warmup") == [True] * 2 * warmups + [False] * 4
    assert len(set(result.of_runs("stdout"))) == 2 * warmups + 4
    assert result.judged[0]["pairs"] == 2


@pytest.mark.parametrize("marks", ["pp", "pq"])
def test_prepare_goes_before_every_run(compare, script, tmp_path, marks):
    options = " ".join(f"--prepare 'printf {mark} >>log'" for mark in dict.fromkeys(marks))
    result = compare(f"--pairs 2 {options}", script("printf A >>log"), script("printf B >>log"))
    expected = "".join(marks[arm == "B"] + arm for arm in result.of_runs("arm"))
    assert (tmp_path / "log").read_text() == expected


def test_prepare_is_not_measured(compare, steps):
    options = f"--pairs 1 -w 0 --prepare '{steps('hold 64 burn 100')}'"
    result = compare(options, "true", "true")
    assert max(result.of_runs("cpu_seconds")) < 0.05
    assert max(result.of_runs("host_peak_bytes")) < 2**25


def test_a_failed_prepare_or_a_missing_program_is_an_error(compare, assay):
    result = compare("--prepare 'echo no disk >&2; exit 4'", "true", "true", status=2)
    assert "--prepare failed with exit status 4: no disk" in result.text
    missing = assay("compare", "-o", "record", "true", "./absent", status=2)
    assert "found" in missing.stdout + missing.stderr


def test_the_record_has_the_end_of_the_output_and_the_raw_data_all(compare, script, assay):
    result = compare("--pairs 1", "true", script("seq 5000; echo warning $run >&2"))
    whole = "".join(f"{number}\n" for number in range(1, 5001))
    assert result.of_runs("stdout", "B") == [whole[-4096:]] * 2
    assert result.of_runs("stderr", "B") == ["warning 0\n", "warning 1\n"]
    assert assay("report", "--stdout", 1, result.path).stdout == whole
    assert assay("report", "--stderr", 1, result.path).stdout == "warning 0\n"
    assert assay("report", "--full", result.path).stdout.count("warm-up") == 2
    assay("report", "--stdout", 4, result.path, status=2)


def test_the_record_stops_taking_output_but_no_measurement_is_lost(compare, script, assay):
    command = script("""printf '{"value": 1, "padding": "%0900000d"}' 0""")
    result = compare("--metric value --pairs 10", command, command)
    assert (result.path / "record.json").stat().st_size < 17 * MIB
    assert [bool(printed) for printed in result.of_runs("json")[::21]] == [True, False]
    assert result.of_runs("metric") == [1] * 22
    assert len(assay("report", "--stdout", 21, result.path).stdout) > 900_000


def test_there_may_be_25_candidates(compare):
    result = compare("--pairs 1 -w 0", *[f"echo {letter}" for letter in string.ascii_uppercase])
    assert sorted(result.of_runs("arm")) == list(string.ascii_uppercase)
    assert [printed.strip() for printed in result.of_runs("stdout")] == result.of_runs("arm")


@pytest.mark.parametrize(
    ("ending", "options", "cause"),
    [
        ("exit 7", "", "B failed with exit status 7"),
        ("kill -KILL $$", "", "B was killed by signal 9"),
        ("wait", "--timeout 1s", "B timed out"),
    ],
)
def test_a_bad_run_fails_it_and_its_children_end(compare, script, tmp_path, ending, options, cause):
    failing = script(f"[ $run = 7 ] || exit 0; echo last words >&2; {LINGER}; {ending}")
    result = compare(f"--pairs 10 {options}", "true", failing, status=1)
    assert cause in result.text
    assert "last words" in result.text
    assert (result.record["status"], result.speeds) == ("failed", [None])
    assert len(result.of_runs("round", "B")) == 8
    assert [is_running(pid) for pid in children(tmp_path)] == [False] * 3


def test_what_a_good_run_leaves_behind_is_ended(compare, script, tmp_path):
    result = compare("--pairs 1", "true", script(LINGER))
    assert [is_running(pid) for pid in children(tmp_path)] == [False] * 6
    assert "2 runs left processes behind" in result.text


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interruption_keeps_every_run(stuck, assay, check_record, tmp_path, number):
    os.killpg(stuck.pid, number)
    assert stuck.wait(30) == 128 + number
    record = check_record(read_record(tmp_path / "record"))
    assay("verify", "record")
    assert (record["status"], record["comparisons"][0]["pairs"]) == ("incomplete", 3)
    assert [run["round"] for run in record["runs"] if run["arm"] == "B"] == [0, 1, 2, 3]
    assert not any(map(is_running, children(tmp_path)))


def test_killing_assay_leaves_the_runs_so_far(stuck, report, tmp_path):
    wait_until(lambda: len(report(tmp_path / "record")["runs"]) >= 6)
    stuck.kill()
    stuck.wait(30)
    record = report(tmp_path / "record")
    assert (record["status"], record["comparisons"][0]["pairs"]) == ("incomplete", 3)


def test_progress_is_shown_only_on_a_terminal(build, compare, tmp_path):
    assert "running" not in compare("--pairs 2", "true", "true").text
    terminal, device = pty.openpty()
    words = [build / "bin" / "assay", "compare", "--pairs=2", "sleep 0.06", "sleep 0.06"]
    subprocess.run(words, cwd=tmp_path, stderr=device, timeout=60, check=True)
    os.close(device)
    shown = b""
    with contextlib.suppress(OSError):  # how a terminal says that it has no more
        while chunk := os.read(terminal, 4096):
            shown += chunk
    os.close(terminal)
    assert b"warm-up 1 of 1, running A" in shown
    assert b"pair 2 of 2, running" in shown
    assert shown.endswith(b"\r\033[K")


@pytest.mark.parametrize(("options", "status"), [("", 0), ("--require faster", 3)])
def test_a_program_that_changes_is_flagged(compare, prints, script, options, status):
    changing = script("""echo '{"value": 1}'; echo '# edited' >>"$0" """)
    result = compare(f"--metric value --pairs 6 {options}", prints(2), changing, status=status)
    assert result.record["flags"] == ["program-changed"]
    programs = result.record["provenance"]["programs"]
    assert [program["before"] == program["after"] for program in programs] == [True, False]
    assert "script of B changed" in result.text


def test_the_program_behind_a_wrapper_is_the_one_hashed(compare, tmp_path):
    program = tmp_path / "program"
    program.write_text("#!/bin/sh\n")
    program.chmod(0o755)
    result = compare("--pairs 1 -p 'echo : >>program'", "true", "env X=1 nice -n 1 ./program")
    assert result.record["flags"] == ["program-changed"]
