"""The blur example, against NumPy's idea of the same image and filter."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pytest

from support import by_name


@pytest.fixture(scope="module")
def program(build: Path) -> Path:
    return build / "bin" / "assay-example-blur"


def run(program: Path, *arguments: object, **options: Any) -> subprocess.CompletedProcess[str]:
    command = [str(part) for part in (program, *arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def blur(program: Path, *arguments: object, **options: Any) -> Any:
    result = run(program, *arguments, **options)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("\n") == 1
    return json.loads(result.stdout)


def scramble(bits: npt.NDArray[np.uint64]) -> npt.NDArray[np.uint64]:
    bits = (bits ^ bits >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> 27) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> 31


def expected_digest(size: int, frames: int, seed: int) -> str:
    y, x = np.indices((size, size), dtype=np.uint64)
    tiles = scramble((seed << 32) + y // 32 * size + x // 32) % 192
    noise = scramble((seed << 32) + y * size + x) >> 58
    image = (tiles + noise).astype(np.int64)

    taps = np.outer([1, 4, 6, 4, 1], [1, 4, 6, 4, 1])
    for _ in range(frames):
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(image, 2, "edge"), (5, 5))
        image = ((windows * taps).sum(axis=(2, 3)) + 128) // 256

    digest = 0xCBF29CE484222325
    for byte in image.astype(np.uint8).tobytes():
        digest = (digest ^ byte) * 0x100000001B3 % 2**64
    return f"{digest:016x}"


@pytest.mark.parametrize(
    ("size", "frames", "seed"), [(1, 1, 1), (3, 2, 0), (67, 5, 2**32 - 1), (128, 20, 7)]
)
def test_the_device_and_the_reference_match_numpy(
    program: Path, size: int, frames: int, seed: int
) -> None:
    result = blur(program, "--size", size, "--frames", frames, "--seed", seed, "--check")
    assert result["digest"] == expected_digest(size, frames, seed)
    assert result["check"] == "passed"


def test_an_unchecked_run_claims_no_check(program: Path) -> None:
    assert blur(program, "--size", 16, "--frames", 1)["check"] is None


def test_the_check_catches_a_wrong_kernel(program: Path, tmp_path: Path) -> None:
    original = program.read_bytes()
    assert original.count(b"(sum + 128)") == 1
    truncating = tmp_path / "blur"
    truncating.write_bytes(original.replace(b"(sum + 128)", b"(sum +   0)"))
    shutil.copymode(program, truncating)

    result = run(program, "--size", 64, "--frames", 1, "--check", executable=truncating)
    assert result.returncode == 1
    assert json.loads(result.stdout)["check"] == "failed"


def test_it_needs_no_file_beside_it(program: Path, tmp_path: Path) -> None:
    moved = shutil.copy(program, tmp_path)
    result = blur(program, "--size", 16, "--frames", 1, executable=moved, cwd=tmp_path)
    assert result["digest"] == expected_digest(16, 1, 1)


def test_without_a_device_it_says_what_to_install(program: Path, tmp_path: Path) -> None:
    environment = {**os.environ, "OCL_ICD_VENDORS": str(tmp_path)}
    environment.pop("OCL_ICD_FILENAMES", None)
    result = run(program, env=environment)
    assert result.returncode == 3
    assert "PoCL" in result.stderr


@pytest.mark.parametrize(
    "arguments", ["--size 0", "--size 99999", "--frames -1", "--seed 1x", "--fast", "photo.png"]
)
def test_bad_usage_is_named(program: Path, arguments: str) -> None:
    result = run(program, *arguments.split())
    assert (result.returncode, result.stdout) == (2, "")
    assert arguments.split()[0] in result.stderr


def test_its_audit_shows_every_frame(program: Path, audit: Any) -> None:
    result = audit([program, "--size", 64, "--frames", 10], "--kernels", "--range", "frames")
    record = result.record
    assert json.loads(result.stdout)["digest"] == expected_digest(64, 10, 1)
    assert (record["launches"], record["waits"]["count"]) == (10, 30)
    each_way = 10 * 64 * 64
    copied = {"frames": 2 * each_way, "upload": each_way, "blur": 0, "download": each_way}
    assert by_name(record["phases"], "copied_bytes") == copied
    assert by_name(record["kernels"], "count") == {"blur": 10}
    assert by_name(record["counters"], "total") == {"frames": 10}
    assert by_name(record["digests"], "bytes") == {"image": 64 * 64}
