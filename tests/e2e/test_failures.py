"""When Assay is killed or the disk fills, the program goes on and the record says `incomplete`."""

import shlex
import subprocess

import pytest

from support import by_name, read_line, read_record, reason, told, wait_until

# More range edges than the agent's ring holds.
FLOOD = "repeat 60000 [ begin step end ]"


def test_the_program_outlives_assay(assay, start, truth, report, tmp_path):
    path = tmp_path / "record"
    steps = f"""open begin step repeat 5 [ launch quick ] finish count n 3 end stamp ready
        await-input {FLOOD} fork [ begin step end ] wait launch quick download 4 tell-runs"""
    process = start(truth(steps), "--kernels", "--range=step")
    read_line(process.stdout)
    wait_until(lambda: report(path)["counters"])
    process.kill()
    process.wait()
    process.stdin.close()
    assert told(read_line(process.stdout), "runs") == [6]
    assert process.stderr.read() == b""

    record = report(path)
    assert read_record(path)["status"] == record["status"] == "incomplete"
    assert (record["launches"], by_name(record["counters"], "total")) == (5, {"n": 3})
    assert "ends before" in reason(record, "program.exit_status")
    assert "incomplete" in assay("report", path).stdout
    assert "never finished" in assay("verify", path, status=3).stdout


def test_a_record_is_readable_from_the_programs_first_moment(assay, build, tmp_path):
    inside = [build / "bin" / "assay", "report", "record"]
    result = assay("run", "-q", "-o", "record", "--", *inside)
    assert result.stdout.splitlines()[0].endswith("incomplete")
    assert read_record(tmp_path / "record")["status"] == "passed"


def test_a_flood_of_events_is_not_lost_while_assay_lives(measure):
    record = measure(FLOOD, "--range=step").record
    assert (record["status"], record["range"]["count"]) == ("passed", 60000)


@pytest.fixture
def on_small_disk(build, tmp_path):
    """Audits onto a 256 KiB file system, and then copies the record to tmp_path/record."""
    (tmp_path / "disk").mkdir()
    mount = "mount -t tmpfs -o size=256k tmpfs disk"

    def in_namespace(script):
        command = ["unshare", "-m", "sh", "-c", script]
        return subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, timeout=120, check=False
        )

    if in_namespace(mount).returncode != 0:
        pytest.skip("needs the right to mount a tmpfs in a namespace of its own")

    def run(command, *options, before="true"):
        words = [str(build / "bin" / "assay"), "run", "-o", "disk/record", *options, "--", *command]
        after = "status=$?; cp -r disk/record record; exit $status"
        return in_namespace(f"{mount}; {before}; {shlex.join(words)}; {after}")

    return run


def test_assays_own_data_fills_the_disk(on_small_disk, truth, report, tmp_path):
    result = on_small_disk(truth(f"{FLOOD} stamp done"), "--range=step")
    assert told(result.stdout, "done")
    assert result.returncode == 3
    assert "No space left" in result.stderr
    assert read_record(tmp_path / "record")["status"] == "incomplete"
    assert report(tmp_path / "record")["status"] == "incomplete"


def test_the_program_fills_the_disk_and_keeps_its_status(on_small_disk, truth, report, tmp_path):
    marks = shlex.join(truth("count n 1 sleep 200 stamp done exit 5"))
    result = on_small_disk(["sh", "-c", f"head -c 1000000 /dev/zero > disk/filler; {marks}"])
    assert told(result.stdout, "done")
    assert result.returncode == 5
    assert "incomplete" in result.stderr
    assert report(tmp_path / "record")["status"] == "incomplete"


def test_a_disk_that_is_already_full_stops_the_run_before_it_begins(on_small_disk, tmp_path):
    result = on_small_disk(["touch", "ran"], before="head -c 1000000 /dev/zero > disk/filler")
    assert result.returncode == 3
    assert not (tmp_path / "ran").exists()


def limited_to(blocks):
    return ["sh", "-c", f'ulimit -f {blocks}; exec "$@"', "sh"]


def test_a_file_size_limit_below_the_record(start, truth, report, tmp_path):
    process = start(truth("count n 1 stamp done"), launcher=limited_to(4))
    output, complaint = process.communicate(timeout=60)
    assert told(output.decode(), "done")
    assert process.returncode == 3
    assert b"File too large" in complaint
    assert report(tmp_path / "record")["status"] == "incomplete"


def test_a_file_size_limit_below_the_agents_memory(start, truth, report, tmp_path):
    process = start(truth("begin work count n 1 end stamp done"), launcher=limited_to(1024))
    assert told(process.communicate(timeout=60)[0].decode(), "done")
    assert process.returncode == 0
    for path in ["phases", "counters", "launches"]:
        assert "ulimit -f" in reason(report(tmp_path / "record"), path)
