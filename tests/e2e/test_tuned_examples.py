"""The examples' tuned modes give what the plain ones do, with less waiting."""

import json
import math
import os
import subprocess

import numpy as np
import pytest

from support import by_name

GRAPH_STEPS = 72


def run(*command, **options):
    words = [str(word) for word in command]
    return subprocess.run(words, capture_output=True, text=True, check=False, **options)


def figures(*command):
    """What the program prints, less what may depend on the mode or the run."""
    result = run(*command)
    assert (result.returncode, result.stderr) == (0, "")
    printed = json.loads(result.stdout)
    del printed["device"], printed["loop_seconds"]
    return printed


def check_same_marks(tuned, plain):
    assert plain["digests"] and plain["counters"]
    assert tuned["digests"] == plain["digests"]
    assert by_name(tuned["counters"], "total") == by_name(plain["counters"], "total")
    assert tuned["simulated_seconds"] == plain["simulated_seconds"]


# blur


@pytest.fixture(scope="module")
def blur(build):
    return build / "bin" / "assay-example-blur"


# Sizes lie on both sides of a strip and of a work-group, and frames of the queue's limit.
@pytest.mark.parametrize(
    ("size", "frames"),
    [(1, 1), (15, 2), (16, 3), (17, 1), (18, 4), (33, 5), (96, 256), (97, 257), (256, 2), (271, 7)],
)
def test_tuned_blur_gives_the_plain_image(blur, size, frames):
    command = [blur, "--size", size, "--frames", frames, "--seed", size, "--check"]
    tuned = figures(*command, "--tuned")
    assert tuned == figures(*command)
    assert tuned["check"] == "passed"


def test_tuned_blur_keeps_the_image_on_the_device(blur, audit):
    command = [blur, "--size", 64, "--frames", 300]
    plain = audit(command, "--range", "frames").record
    tuned = audit([*command, "--tuned"], "--kernels", "--range", "frames")
    check_same_marks(tuned.record, plain)
    assert by_name(tuned.record["kernels"], "count") == {"blur_strips": 300}
    assert tuned.phase("frames")["copied_bytes"] == 2 * 64 * 64
    assert tuned.record["waits"]["count"] == 4


@pytest.mark.parametrize("mode", [[], ["--tuned"]], ids=["plain", "tuned"])
@pytest.mark.parametrize("size", [1, 100])
def test_numpy_reads_the_last_frame(blur, tmp_path, size, mode):
    path = tmp_path / "last.npy"
    path.write_bytes(bytes(20_000))
    printed = figures(blur, "--size", size, "--frames", 3, "--output", path, *mode)

    image = np.load(path)
    assert (image.shape, image.dtype) == ((size, size), np.uint8)
    assert path.stat().st_size == 128 + image.nbytes
    digest = 0xCBF29CE484222325
    for byte in image.tobytes():
        digest = (digest ^ byte) * 0x100000001B3 % 2**64
    assert f"{digest:016x}" == printed["digest"]


@pytest.mark.parametrize(
    ("path", "cause"), [("absent/last.npy", "No such file"), ("/dev/full", "No space left")]
)
def test_an_output_that_cannot_be_written_is_named(blur, tmp_path, path, cause):
    result = run(blur, "--size", 16, "--frames", 1, "--output", path, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert f"{path}: {cause}" in result.stderr


# spikes


@pytest.fixture(scope="module")
def spikes(build):
    return build / "bin" / "assay-example-spikes"


@pytest.fixture(scope="module")
def cuda(spikes):
    probe = run(spikes, "--device", "cuda", "--neurons", 1, "--edge-count", 1, "--ms", 0.1)
    if "CUDA is unavailable" in probe.stderr:
        pytest.skip(probe.stderr.strip())


def agreed_figures(*command):
    reference = figures(*command, "--device", "cpu")
    assert figures(*command, "--tuned") == reference
    assert figures(*command, "--device", "cuda") == reference
    return reference


# On both sides of a spike's delay, of one graph, and of the first reuse of a read-back buffer.
@pytest.mark.parametrize("steps", [1, 18, 19, 71, 72, 73, 144, 145, 1001])
def test_tuned_spikes_stop_at_any_step(spikes, cuda, steps):
    result = agreed_figures(spikes, "--neurons", 10_001, "--edge-count", 10**6, "--ms", steps / 10)
    assert result["spikes"] > 0


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "--neurons 1 --edge-count 1",
        "--neurons 32 --edge-count 5000 --seed 0",
        "--neurons 257 --edge-count 100 --seed 4294967295",
        "--neurons 4096 --edge-count 600000 --ms 500 --seed 9",
    ],
)
def test_tuned_spikes_match_in_any_network(spikes, cuda, arguments):
    assert agreed_figures(spikes, *arguments.split())["contributions"] > 0


def test_tuned_spikes_survive_bursts_of_every_neuron(spikes, cuda, tmp_path):
    # One spike of the hub makes all the others fire in the same step, and they all answer it.
    neurons = 20_001
    rows = (f"0,{n},20000\n{n},0,1\n" for n in range(1, neurons))
    path = tmp_path / "edges.csv"
    path.write_text("pre,post,synapses\n" + "".join(rows))
    assert agreed_figures(spikes, "--edges", path)["spikes"] > 10 * neurons


def test_tuned_spikes_wait_once_for_each_graph(spikes, cuda, audit):
    command = [spikes, "--neurons", 4096, "--edge-count", 600_000, "--ms", 100]
    tuned = audit([*command, "--tuned"])
    for device in ["cpu", "cuda"]:
        check_same_marks(tuned.record, audit([*command, "--device", device]).record)
    loop = tuned.phase("simulate")
    assert loop["graph_launches"] == loop["waits"] == math.ceil(1000 / GRAPH_STEPS)
    assert loop["launches"] == 0
    assert loop["copied_bytes"] >= 1000 * 4096 / 8


@pytest.mark.parametrize("arguments", ["--tuned --device cpu", "--device cpu --tuned"])
def test_tuned_spikes_refuse_the_cpu(spikes, arguments):
    result = run(spikes, *arguments.split())
    assert (result.returncode, result.stdout) == (2, "")
    assert "--tuned runs only on CUDA" in result.stderr


def test_tuned_spikes_never_fall_back_to_the_cpu(spikes):
    result = run(spikes, "--tuned", env={**os.environ, "CUDA_VISIBLE_DEVICES": ""})
    assert (result.returncode, result.stdout) == (3, "")
    assert "CUDA is unavailable" in result.stderr
