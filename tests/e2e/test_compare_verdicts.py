"""assay compare: what is measured, the verdict, and the exit status that --require makes of it."""

import json
import shlex

import numpy as np
import pytest

from support import MIB

pytest_plugins = ["comparing"]
SCRIPTED = "--metric value --warmup 0"


def test_every_figure_follows_from_the_printed_numbers(compare, prints):
    before, after = (
        np.array([10, 20, 40, 10, 50, 20, 30, 80]),
        np.array([9, 4, 20, 3, 5, 8, 18, 56]),
    )
    result = compare("--metric value --pairs 8", prints(999, *before), prints(7777, *after))
    (judged,) = result.judged
    assert judged["ratios"] == pytest.approx(after / before)
    assert [judged[key] for key in ["median_ratio", "ci_low", "ci_high", "total_ratio"]] == (
        pytest.approx([0.45, 0.1, 0.9, after.sum() / before.sum()])
    )
    for arm, values in zip(result.record["arms"], [before, after], strict=True):
        truth = [np.median(values), values.mean(), np.percentile(values, 95), values.max()]
        figures = [arm["metrics"][0][key] for key in ["median", "mean", "p95", "max"]]
        assert figures == pytest.approx(truth)
    assert "B is faster: its value is 0.450 times A's (95%: 0.100 to 0.900; 8 pairs)" in result.text


def test_it_stops_when_every_verdict_is_clear(compare, prints):
    assert compare(SCRIPTED, prints(2), prints(1)).judged[0]["pairs"] == 14
    result = compare(SCRIPTED, prints(100), prints(50), prints(101), prints(103))
    assert result.speeds == ["faster", "same", "slower"]


@pytest.mark.parametrize(
    ("values", "options", "speed", "if_faster", "if_not_slower"),
    [
        ([50], "", "faster", 0, 0),
        ([99], "", "same", 1, 0),
        ([200], "", "slower", 1, 1),
        ([50, 200], "", "unresolved", 3, 3),
        ([99], "--threshold 0.5%", "faster", 0, 0),
        ([109], "--threshold 0.1", "same", 1, 0),
        ([200], "--higher-is-better", "faster", 0, 0),
        ([50], "--higher-is-better", "slower", 1, 1),
    ],
)
def test_require(compare, prints, values, options, speed, if_faster, if_not_slower):
    for requirement, status in [("faster", if_faster), ("not-slower", if_not_slower)]:
        words = f"{SCRIPTED} --pairs 7 {options} --require {requirement}"
        assert compare(words, prints(100), prints(*values), status=status).speeds == [speed]


@pytest.mark.parametrize("usual", [50, 100])
@pytest.mark.parametrize("requirement", ["faster", "not-slower"])
def test_a_rare_very_slow_run_passes_no_requirement(compare, prints, usual, requirement):
    options = f"{SCRIPTED} --pairs 20 --require {requirement}"
    result = compare(options, prints(100), prints(*[usual] * 19, 5000), status=3)
    assert (result.speeds, result.judged[0]["totals_disagree"]) == (["unresolved"], True)
    assert "far from the rest" in result.text


def test_too_few_pairs_are_said_to_be(compare, prints):
    result = compare(f"{SCRIPTED} --pairs 5", prints(2), prints(1))
    assert (result.speeds, result.judged[0]["ci_low"]) == (["unresolved"], None)
    assert "too few pairs for an interval: 5, and it takes 7" in result.text


def test_the_budget_ends_it_with_the_block(compare, prints):
    result = compare(f"{SCRIPTED} --budget 1ms", prints(2), prints(1), prints(1))
    assert (result.speeds, result.judged[0]["pairs"]) == (["unresolved"] * 2, 3)
    assert "budget ended" in result.text


def test_the_recorded_seed_repeats_the_order(compare):
    def order(options):
        result = compare(f"--pairs 12 {options}", "true", "true", "true")
        return result.record["provenance"]["plan"]["seed"], result.of_runs("arm")

    seed, arms = order("")
    assert order(f"--seed {seed}")[1] == arms != order("")[1]


def test_json_begins_a_line_and_later_objects_win(compare, script):
    lines = [
        '{"timing": {"steps": [1]}, "first": 1}',
        "{ noise",
        '{"timing":\n  {"steps": [4, 5]}}',
    ]
    command = script(shlex.join(["printf", r"%s\n", *lines, 'log {"timing": {"steps": [9]}}']))
    result = compare("--metric timing.steps[0] --pairs 1", command, command)
    assert result.of_runs("metric") == [4] * 4
    assert result.of_runs("json")[0] == {"timing": {"steps": [4, 5]}, "first": 1}


def test_an_object_within_another_does_not_override_it(compare, script):
    printed = {"value": 10, "layers": [{"value": 3}]}
    command = script(shlex.join(["echo", json.dumps(printed, indent=0)]))
    assert compare(f"{SCRIPTED} --pairs 1", command, command).of_runs("metric") == [10, 10]


def test_a_key_is_found_before_many_other_objects(compare, script):
    command = script("""echo '{"value": 10}'; seq -f '{"step": %g}' 100""")
    assert compare(f"{SCRIPTED} --pairs 1", command, command).of_runs("metric") == [10, 10]


@pytest.mark.parametrize("value", [0, -1, "NaN", "null", '"3"'])
def test_a_metric_that_gives_no_ratio_is_refused(compare, prints, value):
    result = compare(f"{SCRIPTED} --pairs 8", prints(2), prints(*[1] * 7, value), status=2)
    assert result.speeds == [None]


def test_time_and_memory_are_each_runs_own(compare, steps):
    result = compare("--pairs 2 --judge cpu", steps("sleep 60"), steps("hold 64 burn 60"))
    assert result.judged[0]["metric"] == "cpu.seconds"
    assert min(result.of_runs("wall_seconds")) >= 0.06
    assert max(result.of_runs("cpu_seconds", "A")) < 0.05 < min(result.of_runs("cpu_seconds", "B"))
    assert max(result.of_runs("host_peak_bytes", "A")) < 32 * MIB
    assert min(result.of_runs("host_peak_bytes", "B")) >= 64 * MIB


def test_a_range_leaves_the_start_up_out(compare, steps):
    command = steps("sleep 50 stamp before begin timed sleep 20 end stamp after")
    result = compare("--range timed --pairs 1", command, command)
    for run in result.record["runs"]:
        before, after = map(float, run["stdout"].split()[1::2])
        assert 0.02 <= run["wall_seconds"] <= after - before


@pytest.mark.parametrize("options", ["--range absent", "--judge energy"])
def test_what_cannot_be_measured_is_inconclusive(compare, options):
    result = compare(options, "true", "true", status=3)
    assert result.speeds == [None]
    assert "can't be measured" in result.text


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--pairs 0 true true", "--pairs"),
        ("--pairs 10001 true true", "--pairs"),
        ("--pairs 7 --budget 1s true true", "--budget"),
        ("--threshold 2 true true", "--threshold"),
        ("--threshold nan true true", "--threshold"),
        ("--require quick true true", "--require"),
        ("--higher-is-better true true", "--metric"),
        ("--metric value --judge cpu true true", "--judge"),
        ("--atol 1 true true", "--check-file"),
        ("-p true -p true true true true", "--prepare"),
        ("--cache warm true true", "--cache-file"),
        ("true NAME=value", "names no program"),
        ('true "echo \'open"', "quote"),
        ("true", "compare"),
        ("true " * 27, "compare"),
    ],
)
def test_bad_usage_is_refused_before_a_record_is_made(assay, tmp_path, words, cause):
    assert cause in assay("compare", "-o", "record", *shlex.split(words), status=2).stderr
    assert not (tmp_path / "record").exists()


def test_a_gate_waits_until_the_interval_is_clear_of_the_threshold(compare, prints):
    result = compare(f"{SCRIPTED} --require not-slower", prints(100), prints(103, *[101] * 12))
    assert result.speeds == ["same"]
    assert result.judged[0]["pairs"] > 14
