"""src/device on CUDA. With -rP, the answers show the speeds of its copies."""

import statistics
import subprocess

import pytest

from device_checks import INDICES, KERNELS, MIB, LaunchChecks, MemoryChecks, Probe

TOOLKIT = KERNELS / "probe_toolkit.cu"


@pytest.fixture(scope="module")
def probe(build):
    with Probe(build, "cuda") as probe:
        yield probe


@pytest.fixture(scope="module")
def architecture(probe):
    return probe.ask(ranges=[])["architecture"]


@pytest.fixture
def compile_plain(tmp_path, cuda_tool):
    nvcc = cuda_tool("nvcc")
    source = tmp_path / "plain.cu"
    source.write_text("__global__ void plain(int *out, int *in, int n) { *out = n; }\n")

    def run(kind, target):
        module = tmp_path / f"plain.{kind}"
        subprocess.run([nvcc, f"-{kind}", f"-arch={target}", "-o", module, source], check=True)
        return module

    return run


class TestCuda(MemoryChecks, LaunchChecks):
    pass


def test_a_large_range(probe):
    assert probe.ask(ranges=[(0x600000000, 512 * MIB)])["spans"] == [[0x600000000, 512 * MIB]]


def test_a_taken_address_is_reported(probe):
    with open(f"/proc/{probe.process.pid}/maps") as maps:
        address = next(int(line.split("-")[0], 16) for line in maps if "libc.so" in line)
    assert probe.ask(ranges=[(address, 16)])["address_taken"]


def test_constants_can_be_set(probe):
    assert probe.launch("probe::scale", bias=100)["out"] == [3 * i + 100 for i in INDICES]


def test_templates_are_told_apart(probe):
    answer = probe.launch("fill<4>", file=TOOLKIT)
    assert set(answer["out"]) == {4} and answer["registers"] > 0
    assert "2 kernels are called fill" in probe.refusal("fill", file=TOOLKIT)


def test_the_shared_memory_limit_is_raised(probe):
    assert probe.launch("stage", shared=60000, n=15000)["out"] == [i ^ 1 for i in INDICES]


def test_clusters(probe, architecture):
    if int(architecture[3:]) < 90:
        pytest.skip("needs Hopper or later")
    assert set(probe.launch("cluster_size", file=TOOLKIT, cluster=4)["out"]) == {4}
    assert "no multiple of a cluster's 4" in probe.refusal(
        "cluster_size", file=TOOLKIT, cluster=4, blocks=6
    )


def test_cooperative_launches(probe):
    assert set(probe.launch("is_cooperative", file=TOOLKIT, cooperative=1, timings=2)["out"]) == {1}
    assert "at once" in probe.refusal("is_cooperative", file=TOOLKIT, cooperative=1, blocks=10**6)


@pytest.mark.parametrize("kind", ["cubin", "ptx", "fatbin"])
def test_each_kind_of_module_loads(probe, architecture, compile_plain, kind):
    assert probe.launch("plain", file=compile_plain(kind, architecture), n=9)["out"][0] == 9


def test_a_cubin_for_another_architecture_is_refused(probe, architecture, compile_plain):
    other = "sm_80" if architecture == "sm_75" else "sm_75"
    error = probe.refusal("plain", file=compile_plain("cubin", other))
    assert other in error and architecture in error


def test_times_are_whole_ticks_and_steady(probe):
    answer = probe.launch("spin", n=20000, timings=31)
    times, tick = answer["times_ns"], answer["tick_ns"]
    lower, middle, upper = statistics.quantiles(times)
    assert upper - lower <= max(2 * tick, middle / 100)
    assert tick > 32 or all(time % tick == 0 for time in times)


def test_an_emptied_cache_is_cold(probe):
    warm, cold = (
        statistics.median(
            probe.launch("chase", blocks=1, block=1, n=31, timings=15, cold=cold)["times_ns"]
        )
        for cold in [0, 1]
    )
    assert cold > warm + 31 * 30


def test_a_write_beyond_the_span_faults(build):
    with Probe(build, "cuda") as probe:
        answer = probe.attempt("stray", file=KERNELS / "probe.cu", n=MIB)
        assert answer["faulted"] and "CUDA_ERROR_ILLEGAL_ADDRESS" in answer["error"]
