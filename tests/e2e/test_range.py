"""--range: the audit covers one phase, until its device work has completed, and nothing else."""

import pytest

from support import MIB, between, by_name, reason, told

RANGE = ("--range", "timed")


def test_wall_time_ends_when_the_device_work_does(measure):
    result = measure(
        """open launch quick finish
        stamp before begin timed stamp begun launch-gated 500 end stamp ended
        finish sleep 1000 stamp later""",
        *RANGE,
    )
    record, output = result.record, result.stdout
    assert record["range"]["host_seconds"] <= between(output, "before", "ended")
    assert record["wall_seconds"] >= between(output, "begun", "gate")
    assert record["wall_seconds"] <= between(output, "before", "later") - 0.5
    assert (record["launches"], record["waits"]["count"]) == (1, 0)


def test_it_waits_for_every_queue_without_holding_the_program_up(measure):
    steps = """open launch quick finish
        begin timed stamp begun launch-gated 1000 profiling-queue launch quick end stamp ended"""
    result = measure(f"{steps} sleep 1200", *RANGE)
    assert result.record["wall_seconds"] >= between(result.stdout, "begun", "gate")
    assert told(result.stdout, "ended") < told(result.stdout, "gate")


def test_occurrences_add_up_without_the_time_between_them(measure):
    result = measure(
        "repeat 4 [ stamp a begin timed stamp b sleep 50 count steps 2 simulated 0.5 stamp c end"
        " stamp d count steps 100 simulated 9 sleep 80 ]",
        *RANGE,
    )
    record, wall = result.record, result.record["wall_seconds"]
    assert between(result.stdout, "b", "c") <= wall <= between(result.stdout, "a", "d")
    assert record["range"]["count"] == 4
    assert by_name(record["counters"], "per_second") == pytest.approx({"steps": 8 / wall})
    assert record["real_time_factor"] == pytest.approx(wall / 2)


def test_counts_phases_and_kernels_are_those_inside(measure):
    outside = "begin other launch slow upload 1000 end"
    inside = "begin timed upload 7 begin inner launch quick end end"
    steps = f"open {outside} begin epoch repeat 3 [ {inside} {outside} ] end finish"
    record = measure(steps, *RANGE, "--kernels").record
    assert (record["launches"], record["copies"]["bytes"], record["waits"]["count"]) == (3, 21, 3)
    assert by_name(record["phases"], "depth") == {"timed": 0, "inner": 1}
    assert by_name(record["kernels"], "count") == {"quick": 3}


def test_cpu_time_is_that_of_the_span(measure):
    steps = "burn 400 stamp-cpu a begin timed burn 200 sleep 200 end stamp-cpu b burn 400"
    result = measure(steps, *RANGE)
    cpu, wall = result.record["cpu"], result.record["wall_seconds"]
    assert 0.19 <= cpu["seconds"] <= between(result.stdout, "a", "b") + 0.05
    assert cpu["percent"] == pytest.approx(100 * cpu["seconds"] / wall)


def test_a_short_idle_range_is_not_charged_for_the_work_before_it(measure):
    record = measure("burn 300 begin timed sleep 20 end burn 300", *RANGE).record
    assert record["cpu"]["seconds"] < 0.01


def test_cpu_time_includes_a_child_that_has_no_marks(measure):
    steps = "burn 300 begin timed sleep 200 fork [ burn 300 ] wait sleep 200 end"
    assert 0.25 <= measure(steps, *RANGE).record["cpu"]["seconds"] < 0.5


def test_peak_memory_is_that_of_the_span(measure):
    around = "hold 200 sleep 100 release"
    steps = f"{around} begin timed hold 50 sleep 500 release end {around}"
    assert 50 * MIB <= measure(steps, *RANGE).record["host_memory"]["peak_bytes"] < 100 * MIB


def test_a_brief_peak_inside_the_span_is_caught(measure):
    record = measure("begin timed hold 100 release end", *RANGE).record
    assert record["host_memory"]["peak_bytes"] >= 99 * MIB


def test_a_recursive_range_is_one_span(measure):
    result = measure("stamp a begin timed begin timed sleep 100 end sleep 100 end stamp b", *RANGE)
    assert 0.2 <= result.record["wall_seconds"] <= between(result.stdout, "a", "b")


def test_two_processes_in_the_range_at_once_count_that_time_once(measure):
    result = measure("stamp a repeat 2 [ fork [ begin timed sleep 400 end ] ] wait stamp b", *RANGE)
    assert result.record["range"]["count"] == 2
    assert 0.4 <= result.record["wall_seconds"] <= between(result.stdout, "a", "b")


@pytest.mark.parametrize(("ending", "status"), [("exit 0", 0), ("_exit 0", 0), ("raise 9", 137)])
def test_a_range_left_open_ends_with_its_process(measure, ending, status):
    record = measure(f"sleep 300 begin timed sleep 200 {ending}", *RANGE, status=status).record
    assert 0.2 <= record["wall_seconds"] <= record["program"]["wall_seconds"] - 0.3


def test_a_misspelt_name_gives_no_figures_and_lists_the_phases(measure):
    result = measure("open begin timde launch quick finish end", *RANGE, status=3)
    assert result.record["status"] == "inconclusive"
    for path in ["wall_seconds", "cpu.percent", "host_memory.peak_bytes", "launches"]:
        assert "'timde'" in reason(result.record, path)
    assert "'timde'" in result.stderr


def test_work_in_another_process_is_not_taken_for_none(measure):
    steps = "begin timed fork [ open launch quick finish ] wait end"
    assert "outside the range" in reason(measure(steps, *RANGE).record, "launches")


def test_unfinished_device_work_lasts_as_long_as_the_process(measure):
    result = measure("open begin timed launch-gated 5000 end sleep 900 _exit 0", *RANGE)
    assert result.record["wall_seconds"] >= 0.9
    assert any("ended inside the range" in note for note in result.record["notes"])


def test_very_short_occurrences_have_no_cpu_share(measure):
    record = measure("repeat 2000 [ begin timed end ]", *RANGE).record
    assert "below resolution" in reason(record, "cpu.percent")
