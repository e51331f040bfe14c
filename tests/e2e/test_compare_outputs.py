"""assay compare: every run's outputs are held to the baseline's first."""

import subprocess

import numpy as np
import pytest

pytest_plugins = ["comparing"]


def test_with_nothing_to_check_it_says_so(compare):
    result = compare("--pairs 1", "echo one", "echo two")
    assert result.outputs == ["unchecked"] * 2
    assert "outputs not checked" in result.text


def test_digests_are_checked_unasked(compare, steps):
    programs = ["digest image abc", "digest image abc", "digest image abd", "digest other abc"]
    result = compare("--pairs 1", *map(steps, programs), status=1)
    assert result.outputs == ["right", "right", "wrong", "wrong"]


@pytest.mark.parametrize("wrong_run", [0, 3, 6])
@pytest.mark.parametrize("check", ["--check-stdout", "--check-key value"])
def test_one_wrong_run_costs_that_candidate_its_verdict(compare, prints, check, wrong_run):
    once_wrong = prints(*[4 if run == wrong_run else 5 for run in range(7)])
    result = compare(
        f"{check} --metric value --pairs 6", prints(5), once_wrong, prints(5), status=1
    )
    assert result.outputs == ["right", "wrong", "right"]
    wrong, right = result.judged
    assert (wrong["speed"], wrong["ratios"], right["median_ratio"]) == (None, None, 1)
    assert "B is WRONG" in result.text


def test_standard_output_is_checked_from_its_first_byte(compare, script):
    commands = [script(f"echo {word}; head -c 3000000 /dev/zero") for word in ["a", "a", "b"]]
    result = compare("--check-stdout --pairs 1 --warmup 0", *commands, status=1)
    assert result.outputs == ["right", "right", "wrong"]


@pytest.mark.parametrize(
    ("options", "reference", "right", "wrong"),
    [
        ("", 2**53, 2**53, 2**53 + 1),
        ("", 2**64 - 2, 2**64 - 2, 2**64 - 1),
        ("", 1, 1.0, "true"),
        ("--atol 0.5", 100, 100.5, 100.51),
        ("--rtol 0.01", -100, -100.9, -101.1),
        ("--atol 0.5", "[1, 2]", "[1.1, 2]", "[1, 2, 3]"),
        ("--atol 0.5", '{"a": 1}', '{"a": 1.1}', '{"b": 1}'),
        ("--atol 1e300", 1, 2, "NaN"),
        ("--rtol 1e300", 1, 2, "Infinity"),
    ],
)
def test_keys_and_their_tolerances(compare, prints, options, reference, right, wrong):
    commands = map(prints, [reference, right, wrong])
    result = compare(f"--check-key value --pairs 1 {options}", *commands, status=None)
    assert result.outputs == ["right", "right", "wrong"]


def test_a_key_that_is_not_printed(compare, prints):
    assert compare("--check-key value", prints(1), "true", status=1).outputs[1] == "wrong"
    assert "spelling" in compare("--check-key valeu", prints(1), prints(1), status=2).text


@pytest.mark.parametrize("candidate", [[1], [2], [3, 4]])
def test_a_nondeterministic_baseline_is_not_blamed_on_the_candidate(compare, prints, candidate):
    result = compare("--check-key value", prints(*[1] * 8, 2), prints(*candidate), status=3)
    assert (result.outputs, result.speeds) == (["nondeterministic", "undecided"], [None])
    assert "baseline is nondeterministic" in result.text
    assert "WRONG" not in result.text


def test_a_single_run_of_the_baseline_is_the_reference_whoever_goes_first(compare, script):
    commands = [script(f"echo {word} | tee out") for word in ["one", "one", "two"]]
    first_arms = set()
    for seed in range(8):
        for check in ["--check-stdout", "--check-file out"]:
            result = compare(f"{check} --warmup 0 --pairs 1 --seed {seed}", *commands, status=1)
            assert result.outputs == ["right", "right", "wrong"]
            assert not list(result.path.glob(".*"))
            first_arms.add(result.of_runs("arm")[0])
    assert first_arms == set("ABC")


@pytest.mark.parametrize(
    ("options", "output"),
    [
        ("", "wrong"),
        ("--atol 1e-6", "right"),
        ("--atol 1e-8", "wrong"),
        ("--rtol 1e-6", "right"),
        ("--ulp 2", "right"),
        ("--ulp 1", "wrong"),
        ("--psnr 60", "right"),
        ("--psnr 200", "wrong"),
    ],
)
def test_tensor_files_are_compared_as_tensors(compare, tmp_path, options, output):
    values = np.linspace(1, 1.5, 12, dtype=np.float32).reshape(3, 4)
    arrays = [values, np.asfortranarray(values), values + np.float32(2**-22), values * np.nan]
    for number, array in enumerate(arrays):
        np.save(tmp_path / f"{number}.npy", array)
    commands = [f"cp {number}.npy out.npy" for number in range(len(arrays))]
    result = compare(f"--check-file out.npy --pairs 1 {options}", *commands, status=1)
    assert result.outputs == ["right", "right", output, "wrong"]


def test_other_files_are_compared_as_bytes_and_the_first_is_kept(compare, script, tmp_path):
    commands = [script(f"printf {text} >out") for text in ["abc", "abd", "abcd"]]
    result = compare("--check-file out --pairs 1", *commands, status=1)
    assert "from byte 2 on" in result.record["arms"][1]["difference"]
    assert "from byte 3 on" in result.record["arms"][2]["difference"]
    assert b"abc" in [path.read_bytes() for path in result.path.iterdir() if path.is_file()]
    assert (tmp_path / "out").exists()


@pytest.mark.parametrize("idle", ["true", "cat out", "chmod +x out", "chmod u+r out", "rm out"])
def test_a_file_left_by_another_run_is_not_this_runs_output(compare, script, idle):
    baseline = script("rm -f out; echo right >out")
    result = compare(
        "--check-file out --pairs 1 --seed 1", baseline, script(f"{idle} || true"), status=None
    )
    assert result.outputs == ["right", "wrong"]
    assert "in run 1, file 'out' wasn't written" in result.text


def test_a_file_from_before_or_from_prepare_is_no_reference(compare, tmp_path):
    (tmp_path / "out").write_text("old")
    assert "didn't write out" in compare("--check-file out", "true", "true", status=2).text
    assert (tmp_path / "out").read_text() == "old"
    options = "--check-file out --prepare 'echo new >out'"
    assert "didn't write out" in compare(options, "true", "true", status=2).text


def test_a_copy_that_keeps_its_sources_times_is_written(compare, tmp_path):
    (tmp_path / "source").write_text("data")
    result = compare("--check-file out --pairs 6", "cp -p source out", "cp -p source out")
    assert result.outputs == ["right", "right"]


@pytest.mark.parametrize("last", ["-nan", "inf", "oops"])
def test_a_bad_last_value_is_not_replaced_by_an_earlier_one(compare, script, last):
    good, bad = (script(f"""echo '{{"x": 2}}'; echo '{{"x": {x}}}'""") for x in (2, last))
    assert compare("--pairs 1 --check-key x --rtol 0.1", good, bad, status=1).outputs[1] == "wrong"


def test_a_file_written_only_in_part_does_not_inherit_the_rest(compare, script):
    part = script("printf d | dd of=out conv=notrunc")
    result = compare("--pairs 2 --check-file out", script("echo data >out"), part, status=1)
    assert result.outputs == ["right", "wrong"]


def test_the_reference_is_as_readable_as_the_rest_of_the_record(compare, script):
    writes = script("umask 077; echo 1 >out")
    record = compare("--pairs 1 --check-file out", writes, writes).path
    assert (record / "reference-0").stat().st_mode == (record / "events.zst").stat().st_mode


def test_the_runs_have_their_streams_when_assays_own_are_closed(build, tmp_path):
    line = '"$0" compare --pairs 2 --check-stdout "echo a" "echo a" <&- >&- 2>&-'
    subprocess.run(["sh", "-c", line, build / "bin" / "assay"], cwd=tmp_path, check=True)


def test_a_directory_is_no_file_to_check(assay):
    assert ". is a directory" in assay("compare", "--check-file=.", "true", "true", status=2).stderr


def test_a_tolerance_is_said_not_to_apply_to_other_files(compare, script):
    commands = [script(f"echo {value} >out.csv") for value in ("1.0", "1.001")]
    result = compare("--pairs 1 --check-file out.csv --rtol 0.1", *commands, status=1)
    assert "tolerance doesn't apply" in result.record["arms"][1]["difference"]


def test_a_second_object_on_a_line_is_the_later_one(compare, script):
    commands = [script(f"""echo '{{"x": 5}}{{"x": 6}} {{"x": {x}}}'""") for x in (7, 7, 8)]
    result = compare("--pairs 1 --check-key x", *commands, status=1)
    assert result.outputs == ["right", "right", "wrong"]


def test_what_prepare_leaves_running_is_no_runs_output(compare):
    options = "--pairs 2 --check-stdout -p true -p '(sleep 0.02; echo ready) &'"
    assert compare(options, "sleep 0.06", "sleep 0.06").outputs == ["right", "right"]
