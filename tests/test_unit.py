"""Runs each program of tests/unit, which is built with ASan and UBSan."""

import subprocess
from pathlib import Path

import pytest

PROGRAMS = sorted(source.stem for source in (Path(__file__).parent / "unit").glob("test_*.c"))


@pytest.mark.parametrize("program", PROGRAMS)
def test_unit(build, tmp_path, program):
    result = subprocess.run(
        [build / "tests" / "bin" / program],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="backslashreplace",
        timeout=300,
        check=False,
    )
    assert result.returncode == 0, result.stdout
