"""--range covers a phase's device work and nothing else, and the diagnosis names the bottleneck."""

import pytest


def test_range_ends_with_its_device_work(audit_truth, cuda_truth, detail):
    record = audit_truth([cuda_truth, "late-range"], "--range", "work", *detail).record
    assert record["range"]["host_seconds"] < 0.1
    assert record["program"]["wall_seconds"] > 1.4
    assert record["devices"][0]["utilisation"]["mean_percent"] > 60


def test_range_that_waited_for_its_work_ends_when_it_closes(audit, build):
    spikes = [build / "bin" / "assay-example-spikes", "--ms", "10", "--device", "cuda"]
    record = audit(spikes, "--range", "simulate").record
    assert record["wall_seconds"] == pytest.approx(record["range"]["host_seconds"], abs=0.001)


def test_range_that_ends_during_capture_leaves_the_graph_whole(audit_truth, cuda_truth, detail):
    audit_truth([cuda_truth, "range-in-capture"], "--range", "work", *detail)


def test_range_outlasts_a_stream_destroyed_inside_it(audit_truth, cuda_truth):
    audit_truth([cuda_truth, "range-destroys-stream"], "--range", "work")


def test_profiler_start_and_stop_make_a_range(audit_truth, cuda_truth):
    audit_truth([cuda_truth, "profiler-range"], "--range", "cudaProfiler")


@pytest.mark.parametrize("kind", ["device-bound", "launch-bound", "stalled-on-waits", "copy-bound"])
def test_diagnosis_names_the_bottleneck(audit_truth, cuda_truth, kind, detail):
    diagnosis = audit_truth([cuda_truth, kind], "--range", "work", *detail).record["diagnosis"]
    assert diagnosis["kind"] == kind, diagnosis["text"]
    if kind == "stalled-on-waits":
        assert diagnosis["phase"] == "read-back"


def test_diagnosis_of_a_slow_start(audit_truth, cuda_truth):
    diagnosis = audit_truth([cuda_truth, "slow-start"]).record["diagnosis"]
    assert diagnosis["kind"] == "mostly-start-up", diagnosis["text"]
