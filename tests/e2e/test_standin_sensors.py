"""GPU sensors, against the stand-in NVML, whose truth tests/standins/nvml.c states."""

import shlex

import pytest

from support import GIB, check_power, overlong_lines, reason, unwrapped


@pytest.fixture
def occupy(audit, standins):
    """Audits a shell that NVML lists on these GPUs."""

    def run(gpus, *options, then="sleep 1.3", **settings):
        claims = "".join(f"echo $$ > gpu{gpu}; " for gpu in gpus)
        return audit(["sh", "-c", f"{claims}exec {then}"], *options, env=standins(**settings))

    return run


def test_every_figure_is_the_used_gpus_and_no_others(occupy):
    result = occupy([1], foreign=0)
    record = result.record
    (gpu,) = record["devices"]
    assert (gpu["name"], gpu["uuid"][-2:]) == ("Stand-in GPU 1", "a1")
    assert gpu["utilisation"] == {"mean_percent": pytest.approx(50), "max_percent": 50}
    assert gpu["memory"] == {
        "total_bytes": 80 * GIB,
        "used_peak_bytes": 10 * GIB,
        "program_peak_bytes": 2 * GIB,
    }
    assert gpu["power"]["limit_watts"] == 700
    assert (gpu["clocks"]["sm_min_mhz"], gpu["clocks"]["sm_max_mhz"]) == (1100, 1100)
    assert gpu["clocks"]["memory_mean_mhz"] == pytest.approx(2600)
    assert (gpu["temperature_max_celsius"], gpu["shared"], gpu["failed_samples"]) == (51, False, 0)
    assert gpu["throttling"] == {"percent": 0, "reasons": []}
    assert record["provenance"]["versions"]["nvidia_driver"] == "999.88.77"
    check_power(record, 200)
    assert "GPU 0" not in result.stderr
    assert not overlong_lines(result.stderr)


def test_energy_adds_up_over_gpus_and_memory_is_the_fullest(occupy):
    record = occupy([0, 2], "--no-agent").record
    assert [gpu["name"] for gpu in record["devices"]] == ["Stand-in GPU 0", "Stand-in GPU 2"]
    assert record["memory"]["peak_bytes"] == 3 * GIB
    check_power(record, 100 + 300)


def test_a_program_that_uses_no_gpu_is_charged_none(occupy):
    record = occupy([], then="sleep 0.5", foreign=1).record
    assert record["devices"] == []
    assert "no GPU" in reason(record, "energy.joules")


def test_a_gpu_user_without_the_agent_has_no_launch_count(audit, standins, truth):
    seen = shlex.join(truth("open launch quick finish"))
    script = f"{seen}; sleep 1.3 & echo $! > gpu0; sleep 1.3 & echo $! >> gpu0; wait"
    assert "never loaded" in reason(audit(["sh", "-c", script], env=standins()).record, "launches")


def test_missing_sensors_are_null_with_a_reason(occupy):
    result = occupy([0], missing="energy,temperature,utilisation,throttling")
    paths = ["energy_joules", "temperature_max_celsius", "utilisation.max_percent"]
    for path in [*paths, "throttling.percent"]:
        assert "Not Supported" in reason(result.record, f"devices[0].{path}")
    assert "Not Supported" in reason(result.record, "energy.joules")
    (gpu,) = result.record["devices"]
    assert (gpu["power"]["mean_watts"], gpu["failed_samples"]) == (pytest.approx(100), 0)
    assert "Not Supported" in unwrapped(result.stderr)


def test_failed_samples_are_counted_and_kept_out_of_the_figures(occupy):
    result = occupy([2], flaky="energy,power,utilisation,temperature,clocks")
    (gpu,) = result.record["devices"]
    assert gpu["failed_samples"] == (gpu["samples"] + 1) // 3 > 0
    assert gpu["utilisation"] == {"mean_percent": pytest.approx(70), "max_percent": 70}
    assert (gpu["temperature_max_celsius"], gpu["clocks"]["sm_min_mhz"]) == (52, 1200)
    check_power(result.record, 300)
    assert "failed, wholly or in part" in unwrapped(result.stderr)


def test_throttling_and_sharing_are_reported(occupy):
    result = occupy([1], throttle=0x1 | 0x4 | 0x40, foreign=1)
    (gpu,) = result.record["devices"]
    assert gpu["throttling"]["percent"] == pytest.approx(100)
    assert gpu["throttling"]["reasons"] == ["power cap", "hardware thermal"]
    assert (gpu["shared"], gpu["memory"]["program_peak_bytes"]) == (True, 2 * GIB)
    assert "SHARED" in result.stderr


def test_a_reset_counter_and_a_sensor_stuck_at_zero_give_no_figure(occupy):
    record = occupy([0], reset_after=3, utilisation=0).record
    assert "backwards" in reason(record, "energy.joules")
    assert "below resolution" in reason(record, "devices[0].utilisation.mean_percent")


def test_a_size_of_zero_bytes_is_unknown(occupy):
    record = occupy([0], pids="zero-bytes").record
    assert "no size" in reason(record, "memory.peak_bytes")
    assert record["devices"][0]["shared"] is False


def test_under_a_range_energy_is_that_of_the_span(occupy, truth):
    program = shlex.join(truth("sleep 700 begin timed sleep 1000 end sleep 500"))
    record = occupy([0], "--range=timed", then=program).record
    assert record["wall_seconds"] <= record["program"]["wall_seconds"] - 1.2
    check_power(record, 100)
