"""A signal reaches the program exactly once, whoever it was sent to."""

import os
import pty
import signal
import sys

import pytest

from support import by_name, read_line, told

ROUNDS = 4

TAKE_TERMINAL = """
import fcntl, os, sys, termios
fcntl.ioctl(0, termios.TIOCSCTTY, 0)
os.execv(sys.argv[1], sys.argv[1:])
"""
ON_TERMINAL = [sys.executable, "-c", TAKE_TERMINAL]


@pytest.fixture
def terminal():
    keyboard, line = pty.openpty()
    with open(keyboard, "wb", buffering=0) as typist, open(line, "rb") as device:
        yield typist, device


def counting(number):
    return f"catch {number:d} repeat {ROUNDS} [ stamp ready count-signals ]"


def check_each_arrives_once(process, send):
    for _ in range(ROUNDS):
        assert told(read_line(process.stdout), "ready")
        send()
        assert told(read_line(process.stdout), "signals") == [1]
    assert process.wait(60) == 0


def test_ctrl_c_on_a_terminal(start, truth, terminal):
    typist, device = terminal
    process = start(truth(counting(signal.SIGINT)), stdin=device, launcher=ON_TERMINAL)
    check_each_arrives_once(process, lambda: typist.write(b"\x03"))


def test_the_program_reads_the_terminal(start, terminal):
    typist, device = terminal
    command = ["sh", "-c", "test -t 0 && read word < /dev/tty && echo got $word"]
    process = start(command, stdin=device, launcher=ON_TERMINAL)
    typist.write(b"this\n")
    assert read_line(process.stdout) == "got this\n"
    assert process.wait(60) == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_the_group(start, truth, number):
    process = start(truth(counting(number)))
    check_each_arrives_once(process, lambda: os.killpg(process.pid, number))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1])
def test_a_signal_to_assay_alone(start, truth, number):
    process = start(truth(counting(number)))
    check_each_arrives_once(process, lambda: process.send_signal(number))


def test_a_signal_to_a_group_that_the_program_has_left(start, truth):
    process = start(truth(f"new-session {counting(signal.SIGINT)}"))
    check_each_arrives_once(process, lambda: os.killpg(process.pid, signal.SIGINT))


@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGHUP), (os.kill, signal.SIGTERM)]
)
def test_a_fatal_signal_leaves_a_whole_record(assay, start, truth, report, tmp_path, send, number):
    process = start(truth("begin work count steps 9 stamp ready sleep 90000"))
    read_line(process.stdout)
    send(process.pid, number)
    assert process.wait(60) == 128 + number
    assert f"by signal {number:d}" in process.stderr.read().decode()
    record = report(tmp_path / "record")
    assert (record["status"], record["program"]["signal"]) == ("failed", number)
    assert by_name(record["counters"], "total") == {"steps": 9}
    assay("verify", tmp_path / "record")


def test_a_closed_report_pipe_does_not_change_the_status(start, truth):
    process = start(truth("await-input exit 6"))
    process.stderr.close()
    process.stdin.close()
    assert process.wait(60) == 6
