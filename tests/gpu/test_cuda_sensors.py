"""Sensor figures belong to the right GPU, agree with NVML, and admit what they can't resolve."""

import contextlib
import subprocess
import threading
import time

import pytest

from claims import figure, read_truth

GIB = 1 << 30


@contextlib.contextmanager
def energy_ticks(gpu_uuid):
    """Collects (monotonic seconds, joules) each time the card's energy counter moves."""
    nvml = pytest.importorskip("pynvml")
    nvml.nvmlInit()
    device = nvml.nvmlDeviceGetHandleByUUID(gpu_uuid)
    ticks = []
    finished = threading.Event()

    def watch():
        while not finished.wait(0.02):
            joules = nvml.nvmlDeviceGetTotalEnergyConsumption(device) / 1000
            if not ticks or joules != ticks[-1][1]:
                ticks.append((time.monotonic(), joules))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield ticks
    finally:
        finished.set()
        watcher.join()
        nvml.nvmlShutdown()


def test_figures_of_a_steady_load(audit_truth, cuda_truth, gpu_uuid):
    numpy = pytest.importorskip("numpy")
    with energy_ticks(gpu_uuid) as ticks:
        result = audit_truth([cuda_truth, "device-bound", "4"], "--range", "work")
    facts = read_truth(result.stdout)["facts"]
    span = [facts["begin_seconds"], facts["end_seconds"]]
    before, after = numpy.interp(span, *zip(*ticks, strict=True))
    watts = (after - before) / (span[1] - span[0])

    (device,) = result.record["devices"]
    assert result.record["energy"]["joules"] == pytest.approx(after - before, rel=0.05)
    # Plain power is a mean over the last second, so it lags at the start of a load.
    assert device["power"]["mean_watts"] == pytest.approx(watts, rel=0.15)
    assert device["uuid"] == gpu_uuid
    assert device["utilisation"]["mean_percent"] > 85
    assert device["clocks"]["sm_mean_mhz"] > 200
    assert 10 < device["temperature_max_celsius"] < 110
    assert GIB <= device["memory"]["program_peak_bytes"] < 2.5 * GIB
    assert device["shared"] is False
    assert device["failed_samples"] == 0


def test_short_range_is_below_resolution(audit_truth, cuda_truth):
    record = audit_truth([cuda_truth, "short"], "--range", "work").record
    assert figure(record, "energy.joules") is None
    assert figure(record["devices"][0], "utilisation.mean_percent") is None
    for word in ("energy", "utilisation"):
        reasons = [reason for path, reason in record["unavailable"].items() if word in path]
        assert any("below resolution" in reason for reason in reasons), record["unavailable"]


@pytest.fixture
def neighbour(cuda_truth):
    """Another process, which holds 2 GiB of the GPU and keeps launching."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([cuda_truth, "neighbour"], text=True, **pipes) as process:
        assert process.stdout.readline() == "ready\n"
        yield
        process.communicate(timeout=30)


@pytest.mark.usefixtures("neighbour")
def test_neighbour_is_reported_and_not_charged(audit, audit_truth, cuda_truth):
    (device,) = audit_truth([cuda_truth, "launch-bound", "0.6"]).record["devices"]
    assert device["shared"] is True
    assert device["memory"]["used_peak_bytes"] > 2 * GIB
    # Where process ids are hidden the program's share is unknown, but it is never the neighbour's.
    assert (device["memory"]["program_peak_bytes"] or 0) < 2 * GIB
    assert audit(["sleep", "0.3"]).record["devices"] == []


def test_device_chosen_by_uuid_is_the_one_charged(audit_truth, cuda_truth):
    listing = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    # With several GPUs, the last becomes CUDA's device 0 and is not NVML's.
    last = subprocess.run(listing, capture_output=True, text=True, check=True).stdout.split()[-1]
    record = audit_truth([cuda_truth, "short"], env={"CUDA_VISIBLE_DEVICES": last}).record
    assert [device["uuid"] for device in record["devices"]] == [last]


def test_without_the_agent_only_sensors_speak(audit, cuda_truth, gpu_uuid):
    record = audit([cuda_truth, "device-bound"], "--no-agent").record
    assert record["launches"] is None
    assert "launches" in record["unavailable"]
    assert [device["uuid"] for device in record["devices"]] == [gpu_uuid]
    assert record["devices"][0]["utilisation"]["max_percent"] > 85
