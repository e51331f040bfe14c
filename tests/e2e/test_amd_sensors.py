"""amdgpu's sensors, from a made-up sysfs. The stand-in GPU N is at PCI address 0000:1N:00.0."""

import errno
import shlex

import pytest

from amd_cards import APU, INSTINCT, RADEON, add_card
from support import GIB, overlong_lines, reason, unwrapped

pytest_plugins = ["comparing"]
USED = "0000:11:00.0"


@pytest.fixture
def sysfs(tmp_path):
    return tmp_path / "sys"


@pytest.fixture
def machine(build, standins, sysfs):
    """Makes the environment of a machine whose NVML doesn't start."""
    return lambda **settings: (
        standins(**{"nvml_error": 9} | settings)
        | {
            "ASSAY_SYSFS": str(sysfs),
            "LD_PRELOAD": str(build / "tests" / "standins" / "lib" / "libfile-faults.so.1"),
        }
    )


@pytest.fixture
def program(client):
    return lambda ms: shlex.join(map(str, client(f"open 1 launch step 10 finish sleep {ms}")))


@pytest.fixture
def use(audit, machine, program, sysfs):
    """Audits a program on a card with these files."""

    def run(files, ms=500, **settings):
        add_card(sysfs, USED, files)
        return audit(shlex.split(program(ms)), env=machine(**settings))

    return run


def test_every_figure_is_the_used_cards_in_assays_units(use, sysfs):
    add_card(sysfs, "0000:10:00.0", INSTINCT | {"gpu_busy_percent": 5})
    add_card(sysfs, "0001:11:00.0", APU | {"gpu_busy_percent": 6})
    (sysfs / "module" / "amdgpu").mkdir(parents=True)
    (sysfs / "module" / "amdgpu" / "version").write_text("6.12.12\n")
    result = use(RADEON, ms=1200)
    record = result.record
    (gpu,) = record["devices"]
    assert gpu["uuid"] == "GPU-0123456789abcdef"
    assert gpu["utilisation"] == pytest.approx({"mean_percent": 73, "max_percent": 73})
    assert (gpu["memory"]["total_bytes"], gpu["memory"]["used_peak_bytes"]) == (16 * GIB, 5 * GIB)
    assert gpu["power"] == pytest.approx({"mean_watts": 212, "max_watts": 212, "limit_watts": 304})
    assert gpu["clocks"]["sm_max_mhz"] == 2970
    assert gpu["clocks"]["memory_mean_mhz"] == pytest.approx(1258)
    assert (gpu["temperature_max_celsius"], gpu["failed_samples"]) == (61, 0)
    assert record["provenance"]["versions"]["amdgpu_driver"] == "6.12.12"
    for figure in ["energy_joules", "shared", "throttling.percent", "memory.program_peak_bytes"]:
        assert "amdgpu" in reason(record, f"devices[0].{figure}")
    assert "energy counter" in reason(record, "energy.joules")
    assert "APU" not in result.stderr
    assert not overlong_lines(result.stderr)


def test_an_apus_figures_are_said_to_be_the_packages(use):
    result = use(APU)
    (gpu,) = result.record["devices"]
    assert (gpu["memory"]["total_bytes"], gpu["memory"]["used_peak_bytes"]) == (48 * GIB, 12 * GIB)
    assert "below resolution" in reason(result.record, "devices[0].power.mean_watts")
    assert "no such sensor" in reason(result.record, "devices[0].clocks.memory_mean_mhz")
    assert (gpu["power"]["limit_watts"], gpu["uuid"]) == (None, None)
    assert "the CPU's included" in unwrapped(result.stderr)


@pytest.mark.parametrize(
    ("files", "notes"),
    [
        ({}, []),
        ({"current_compute_partition": "CPX"}, ["is a partition"]),
        ({"device": "0x74a0"}, ["is an APU"]),
    ],
)
def test_an_instinct_has_other_files_and_may_be_more_than_the_device(use, files, notes):
    result = use(INSTINCT | files)
    (gpu,) = result.record["devices"]
    assert gpu["temperature_max_celsius"] == 84
    assert gpu["power"]["max_watts"] == (None if "device" in files else 650)
    said = [note for note in ["is a partition", "is an APU"] if note in unwrapped(result.stderr)]
    assert said == notes


@pytest.mark.parametrize(
    ("number", "words"),
    [(errno.EPERM, "asleep"), (errno.EBUSY, "asleep"), (errno.EOPNOTSUPP, "no such sensor")],
)
def test_a_refused_reading_is_unknown(use, number, words):
    record = use(RADEON, refused="gpu_busy_percent", refusal=number).record
    assert words in reason(record, "devices[0].utilisation.mean_percent")
    assert record["devices"][0]["temperature_max_celsius"] == 61


def test_impossible_values_are_unknown(use):
    garbage = {
        "gpu_busy_percent": 2**32 - 1,
        "mem_info_vram_used": "5 GiB",
        "hwmon/hwmon4/temp1_input": -1000,
        "hwmon/hwmon4/freq1_input": "",
    }
    record = use(RADEON | garbage).record
    figures = "utilisation.max_percent memory.used_peak_bytes temperature_max_celsius"
    for figure in [*figures.split(), "clocks.sm_max_mhz"]:
        assert "impossible" in reason(record, f"devices[0].{figure}")


@pytest.mark.parametrize("all_ones", [2**32 - 1, (2**32 - 1) * 10_000 % 2**32])
def test_a_clock_of_all_ones_is_unknown(use, all_ones):
    """The driver multiplies the firmware's figure by 10,000, in 32 bits."""
    record = use(RADEON | {"hwmon/hwmon4/freq1_input": all_ones}).record
    assert "impossible" in reason(record, "devices[0].clocks.sm_max_mhz")


def test_a_sleeping_card_is_idle_and_not_read(audit, machine, program, sysfs):
    card = add_card(sysfs, USED, INSTINCT | {"power/runtime_status": "suspended"})
    wake = f"sleep 0.6; echo active > {card}/power/runtime_status"
    result = audit(["sh", "-c", f"({wake}) & {program(1200)}; wait"], env=machine())
    (gpu,) = result.record["devices"]
    assert 0 < gpu["utilisation"]["mean_percent"] < 70
    assert gpu["power"]["mean_watts"] == pytest.approx(650)
    assert "asleep" in reason(result.record, "devices[0].power.limit_watts")
    assert "leave out a time without readings" in unwrapped(result.stderr)


def test_cards_that_share_an_address_are_charged_to_nobody(use, sysfs):
    add_card(sysfs, "0000:11:00.1", INSTINCT)
    record = use(RADEON, ms=100).record
    assert "matches no AMD card" in reason(record, "devices[0].utilisation.mean_percent")


def test_an_amd_card_beside_the_used_nvidia_gpu_changes_nothing(audit, machine, program, sysfs):
    add_card(sysfs, "0000:03:00.0", APU)
    result = audit(shlex.split(program(500)), env=machine(nvml_error=0))
    (gpu,) = result.record["devices"]
    assert (gpu["utilisation"]["max_percent"], gpu["shared"]) == (50, False)
    assert "APU" not in result.stderr


def test_a_comparison_invents_no_energy(compare, machine, program, sysfs):
    add_card(sysfs, USED, RADEON)
    result = compare("--pairs 1 --warmup 0", program(300), program(300), env=machine())
    assert result.of_runs("energy_joules") == [None] * 2
    assert (len(result.record["devices"]), result.record["flags"]) == (1, [])


def test_a_hip_device_is_matched_to_its_card_by_address(audit, build, hip_standins, sysfs):
    add_card(sysfs, "0000:03:00.0", APU | {"gpu_busy_percent": 6})
    add_card(sysfs, USED, INSTINCT)
    env = hip_standins(nvml_error=9) | {"ASSAY_SYSFS": str(sysfs), "CUDA_VISIBLE_DEVICES": "1"}
    program = [build / "tests/bin/hip-truth", build / "tests/twins/modules/baseline.hsaco"]
    command = ["sh", "-c", f"{shlex.join(map(str, program))} && sleep 0.5"]
    (gpu,) = audit(command, env=env).record["devices"]
    assert (gpu["api"], gpu["utilisation"]["max_percent"]) == ("hip", 73)
    assert gpu["power"]["mean_watts"] == pytest.approx(650)
