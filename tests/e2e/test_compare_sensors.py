"""assay compare on the stand-in GPUs, where GPU N holds N + 1 GiB and draws (N + 1) * 100 W."""

import shlex

import pytest

from support import GIB

pytest_plugins = ["comparing"]
ONE_PAIR = "--pairs 1 --warmup 0"


@pytest.fixture
def occupy(script):
    """Makes a command that NVML lists on this GPU for as long as it runs."""
    return lambda gpu, seconds: script(f"echo $$ >gpu{gpu}; sleep {seconds}; : >gpu{gpu}")


def test_memory_and_energy_are_each_arms_own(compare, standins, occupy):
    commands = occupy(2, 1.3), occupy(0, 1.3)
    result = compare(f"{ONE_PAIR} --judge device-memory", *commands, env=standins())
    assert result.judged[0]["median_ratio"] == pytest.approx(1 / 3)
    assert result.record["flags"] == []
    for run in result.record["runs"]:
        size = 3 if run["arm"] == "A" else 1
        assert run["device_peak_bytes"] == size * GIB
        assert run["energy_joules"] == pytest.approx(100 * size * run["wall_seconds"], rel=0.3)


@pytest.mark.parametrize(
    ("settings", "flag", "note"),
    [({"foreign": 1}, "gpu-busy", "GPU was busy"), ({"throttle": 4}, "gpu-throttled", "throttled")],
)
def test_a_disturbed_gpu_is_flagged(compare, standins, occupy, settings, flag, note):
    result = compare(ONE_PAIR, occupy(1, 0.7), occupy(1, 0.7), env=standins(**settings))
    assert result.record["flags"] == [flag]
    assert note in result.text


def test_another_gpu_being_busy_is_not_flagged(compare, standins, occupy):
    record = compare(ONE_PAIR, occupy(1, 0.7), occupy(1, 0.7), env=standins(foreign=0)).record
    assert (record["devices"], record["flags"]) == ([{"name": "Stand-in GPU 1"}], [])


def test_an_arm_without_a_figure_gives_no_ratio(compare, standins, occupy):
    result = compare(ONE_PAIR, occupy(0, 0.7), "true", env=standins())
    ratios = {item["metric"]: item["median_ratio"] for item in result.record["comparisons"]}
    assert result.of_runs("device_peak_bytes", "A") == [GIB]
    assert (ratios["memory.peak_bytes"], ratios["energy.joules"]) == (None, None)


def test_a_cuda_program_is_measured_unless_sensors_are_off(compare, standins, client):
    command = shlex.join(map(str, client("open 1 launch step 10 finish sleep 500")))
    result = compare(ONE_PAIR, command, command, env=standins())
    assert result.of_runs("device_peak_bytes") == [2 * GIB] * 2
    result = compare(f"{ONE_PAIR} --no-sensors", command, command, env=standins())
    assert result.of_runs("energy_joules") == [None] * 2
