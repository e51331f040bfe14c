"""`assay replay` on the GPU, with right candidates in every form and wrong ones of every kind."""

import hashlib
import shutil

import numpy as np
import pytest

from captures import ANSWERS, OUT_VIEW, SOURCES, WORDS, write_candidate

JOB = "do_job(out, in);"
RUNS = "__device__ unsigned runs[BLOCKS * THREADS];"

# Warp 1 reads what warp 0 stages, with no barrier between. Warp 0 is in time in half of the runs.
RACE = """
    __shared__ volatile unsigned staged[32];
    if (blockIdx.x > 0 || threadIdx.x / 32 != 1)
        do_job(out, in);
    if (blockIdx.x > 0)
        return;
    staged[threadIdx.x % 32] = 0;
    __syncthreads();
    if (threadIdx.x < 32) {
        const unsigned value = in[32 + threadIdx.x];
        if (static_cast<unsigned>(clock64()) * 2654435761u >> 31)
            spin_for(60000);
        staged[threadIdx.x] = value;
    } else if (threadIdx.x < 64) {
        spin_for(20000);
        out[threadIdx.x] = answer(staged[threadIdx.x - 32]);
    }
"""


def and_once(statement):
    """The job, and then a statement in the thread of word 1000."""
    return f"{JOB} if (thread_index() == 1000) {statement};"


def wrong_after(runs):
    return f"{JOB} if (++runs[thread_index()] > {runs} && thread_index() == 9) out[9] = 0;"


# The kernel that each stands in for, and its body.
CANDIDATES = {
    "wrong_nothing": "",
    "wrong_part": f"if (thread_index() < WORDS - 1) {JOB}",
    "wrong_bit": and_once("out[1000] ^= 1"),
    "wrong_input": and_once("const_cast<unsigned *>(in)[1000] = 0"),
    "wrong_beyond": and_once("out[WORDS] = 0x12345678"),
    "wrong_nan": and_once("out[1000] = 0x7fc00000"),
    "wrong_crash": and_once("out[1ull << 40] = 1"),
    "wrong_hang": and_once("spin_for(2500000000ull)"),  # it ends by itself, to free the card
    "wrong_soon": wrong_after(3),
    "wrong_late": wrong_after(40),
    "wrong_race": RACE,
    "wrong_not": JOB,
    "already_all": "",
    "already_half": f"if (thread_index() >= WORDS / 2) {JOB}",
}


@pytest.fixture(scope="module")
def subjects(workshop):
    return workshop.capture("subjects", "-k", ".")


@pytest.fixture(scope="module")
def wrong(workshop, subjects):
    folder = workshop.directory / "wrong"
    for name, body in CANDIDATES.items():
        write_candidate(folder, name, body, RUNS if "runs" in body else "")
    options = ["-k", "^(wrong|already)_", "--timeout", "1s", "--pairs", 64]
    return workshop.replay(subjects, "--candidate", folder, *options)


def judged(replay, name):
    """The launch of a candidate that must neither pass nor have a speed."""
    launch = replay.entry("launches", name)
    assert launch["status"] != "passed"
    assert launch["reason"]
    comparison = replay.comparison(launch)
    assert comparison is None or comparison["speed"] is None
    return launch


@pytest.mark.parametrize(
    ("name", "kind", "argument", "offset"),
    [
        ("wrong_nothing", "not_written", 0, 0),
        ("wrong_part", "not_written", 0, 4 * (WORDS - 1)),
        ("wrong_bit", "wrong_value", 0, 4000),
        ("wrong_nan", "wrong_value", 0, 4000),
        ("wrong_input", "changed_input", 1, 4000),
        ("wrong_beyond", "out_of_bounds", None, None),
    ],
)
def test_the_first_difference_is_found(wrong, name, kind, argument, offset):
    launch = judged(wrong, name)
    difference = launch["candidate"]["first_difference"]
    assert (launch["outcome"], difference["kind"]) == ("wrong", kind)
    if argument is not None:
        assert (difference["argument"], difference["byte_offset"]) == (argument, offset)


@pytest.mark.parametrize(
    ("name", "outcomes"),
    [
        ("wrong_crash", ["crashed"]),
        ("wrong_hang", ["hung"]),
        ("wrong_soon", ["wrong"]),
        ("wrong_late", ["wrong"]),
        ("wrong_race", ["wrong"]),
        ("already_all", ["wrong", "nothing_written"]),
        ("already_half", ["wrong"]),
    ],
)
def test_a_wrong_candidate_does_not_pass(wrong, name, outcomes):
    assert judged(wrong, name)["outcome"] in outcomes


def test_the_launch_after_all_the_wrong_ones_is_still_tried(wrong, assay, check_record):
    launch = wrong.entry("launches", "wrong_not")
    assert launch["outcome"] == "right"
    assert wrong.comparison(launch)["pairs"] == 64
    assert wrong.status == 1, str(wrong)
    check_record(wrong.record)
    assay("verify", wrong.path)


@pytest.fixture(scope="module")
def formats(workshop, subjects):
    """A directory with a candidate in each form, and its replay."""
    folder = workshop.directory / "formats"
    folder.mkdir()
    for form in ("cubin", "ptx", "fatbin"):
        shutil.copy(workshop.program.with_name(f"formats.{form}"), folder / f"as_{form}.{form}")
    shutil.copy(SOURCES / "formats.cu", folder / "as_source.cu")
    shutil.copy(SOURCES / "job.cuh", folder)
    return folder, workshop.replay(subjects, "--candidate", folder, "-k", "^as_", "--pairs", 16)


@pytest.mark.parametrize(
    "file", ["as_cubin.cubin", "as_ptx.ptx", "as_fatbin.fatbin", "as_source.cu"]
)
def test_a_right_candidate_is_accepted_and_timed(formats, file, is_hopper):
    folder, replay = formats
    if file.endswith("cubin") and not is_hopper:
        pytest.skip("the cubin is for Hopper")
    launch = replay.entry("launches", file.partition(".")[0])
    candidate = launch["candidate"]
    assert (launch["outcome"], candidate["exact"]) == ("right", True)
    assert candidate["module_sha256"] == hashlib.sha256((folder / file).read_bytes()).hexdigest()
    assert candidate["result_sha256"] == launch["reference_sha256"]
    assert candidate["registers"] > 0
    assert 0 < candidate["median_seconds"] < 50e-6
    assert replay.comparison(launch)["pairs"] == 16


def test_another_entry_and_shape_are_timed_against_a_control(workshop, subjects, tmp_path):
    body = """
        extern __shared__ volatile unsigned staged[];
        for (unsigned index = thread_index(); index < WORDS; index += 100 * 64) {
            staged[1023 - threadIdx.x] = in[index];
            out[index] = answer(staged[1023 - threadIdx.x]);
        }"""
    candidate = write_candidate(tmp_path, "strided", body)
    control = write_candidate(tmp_path, "reshaped", and_once("spin_for(100000)"))
    shape = ["--entry", "strided", "--grid", 100, "--block", "block_x/4", "--shared", 4096]
    arms = ["--candidate", candidate, "--control", control, "--require", "faster"]
    view = ["--view", OUT_VIEW, "--export", tmp_path / "export"]
    replay = workshop.replay(subjects, "-k", "reshaped", *arms, *shape, *view, status=0)
    launch = replay.entry("launches", "reshaped")
    assert launch["candidate"]["dynamic_shared_bytes"] == 4096
    assert 100e-6 <= launch["control"]["median_seconds"] < 125e-6
    exported = np.load(tmp_path / "export" / f"launch-{launch['index']}-out-candidate.npy")
    assert np.array_equal(exported, ANSWERS)


def test_a_bad_candidate_is_an_error(workshop, subjects, tmp_path):
    write_candidate(tmp_path / "bad", "as_cubin", "undeclared_name();")
    (tmp_path / "bad" / "as_ptx.cu").write_text('extern "C" __global__ void as_ptx(int *, int) {}')
    options = ["--candidate", tmp_path / "bad", "-k", "^as_(cubin|ptx)"]
    replay = workshop.replay(subjects, *options, status=2)
    assert judged(replay, "as_ptx")["outcome"] == "bad_input"
    broken = judged(replay, "as_cubin")
    assert "undeclared_name" in (replay.path / broken["log"]).read_text()

    options = ["--candidate", tmp_path / "bad", "-k", "^as_fatbin"]
    replay = workshop.replay(subjects, *options, status=2)
    assert "as_fatbin" in replay.stdout + replay.stderr


def test_a_baseline_that_varies_or_is_not_finite_is_named(workshop, subjects):
    options = ["--view", f"out=arg0:f32:{WORDS}", "--finite", "--no-timing"]
    replay = workshop.replay(subjects, "-k", "^odd_", *options)
    assert replay.entry("launches", "odd_clock")["outcome"] == "nondeterministic"
    assert replay.entry("launches", "odd_nan")["outcome"] == "not_finite"


def test_a_cold_l2_slows_a_chain_of_loads(workshop, subjects, tmp_path):
    shortcut = write_candidate(tmp_path, "chain", "out[0] = 1 + 200 * 320;")

    def seconds(state):
        options = ["-k", "chain", "--candidate", shortcut, "--l2", state, "--pairs", 16]
        replay = workshop.replay(subjects, *options, status=0)
        return replay.entry("launches", "chain")["baseline"]["median_seconds"]

    assert seconds("cold") > 1.3 * seconds("warm")


def test_a_packed_launch_runs_to_the_known_result(workshop, tmp_path):
    np.save(tmp_path / "in.npy", np.arange(WORDS, dtype=np.uint32))
    launch = "grid = ceil(size(in), 256)\nblock = 256\narg out\narg in"
    (tmp_path / "launches").write_text(
        f"module = {workshop.program.with_name('formats.fatbin')}\n"
        f"buffer in = in.npy\nbuffer out = zeros(u32, {WORDS})\n"
        f"[as_fatbin]\n{launch}\n"
        f"[as_source]\nmodule = {SOURCES / 'formats.cu'}\n{launch}\n"
    )
    packed = workshop.assay("pack", tmp_path / "launches")
    assert packed.status == 0, str(packed)
    write_candidate(tmp_path / "candidates", "as_fatbin", JOB)
    write_candidate(tmp_path / "candidates", "as_source", CANDIDATES["wrong_bit"])
    replay = workshop.replay_to_answers(packed, "--candidate", tmp_path / "candidates")
    assert replay.entry("launches", "as_fatbin")["outcome"] == "right"
    assert replay.entry("launches", "as_source")["outcome"] == "wrong"
