"""Launches, copies, waits and kernel times equal what a native CUDA program really did."""

import json
import shlex
import signal
import subprocess

import pytest

from claims import read_truth


def test_doctor_finds_everything(build):
    command = [build / "bin" / "assay", "doctor", "--format", "json"]
    checks = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)["checks"]
    available = {check["name"] for check in checks if check["available"]}
    assert available >= {"cuda", "cupti", "nvml"}, checks


@pytest.mark.parametrize("mode", ["launches", "graph", "copies", "waits"])
def test_counts_are_exact(audit_truth, cuda_truth, mode, detail):
    audit_truth([cuda_truth, mode], *detail)


@pytest.mark.parametrize("mode", ["launches", "graph", "copies", "waits"])
def test_counts_are_exact_with_a_default_stream_for_each_thread(audit_truth, cuda_truth, mode):
    audit_truth([f"{cuda_truth}-per-thread", mode])


def test_kernel_times_count_overlap_once(audit_truth, cuda_truth):
    result = audit_truth([cuda_truth, "kernel-times"], "--kernels")
    assert result.phase("overlap")["host_seconds"] < 0.05


def test_subprocesses_are_added_up(audit, cuda_truth):
    once = shlex.join([cuda_truth, "launches"])
    result = audit(["sh", "-c", f"{once} & {once}; wait"], "--kernels")
    launches = 2 * read_truth(result.stdout)["exact"]["launches"]
    assert result.record["launches"] == launches
    assert result.record["device_time"]["kernel_records"] == launches
    assert [device["shared"] for device in result.record["devices"]] == [False]


@pytest.mark.parametrize(
    ("mode", "status"),
    [("exit", 7), ("kill", 128 + signal.SIGKILL), ("abort", 128 + signal.SIGABRT)],
)
def test_record_survives_a_sudden_end(audit_truth, cuda_truth, mode, status):
    audit_truth([cuda_truth, mode], "--kernels", status=status)


def test_spikes_equal_the_cpu_reference(audit, build):
    spikes = [str(build / "bin" / "assay-example-spikes"), "--ms", "30", "--device"]
    on_gpu = audit([*spikes, "cuda"], "--kernels", "--range", "simulate").record
    on_cpu = audit([*spikes, "cpu"]).record
    assert [digest["name"] for digest in on_gpu["digests"]] == ["spikes"]
    assert on_gpu["digests"][0]["bytes"] > 0
    assert on_gpu["digests"] == on_cpu["digests"]
    assert on_gpu["simulated_seconds"] == pytest.approx(0.03)
    assert on_gpu["device_time"]["kernel_records"] == on_gpu["launches"] > 0
    assert on_cpu["devices"] == []
