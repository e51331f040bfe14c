"""What every test shares: the build under test, and a way to audit a program with it."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent

pytest.register_assert_rewrite(
    "allocator_checks", "device_checks", "hip_checks", "task_checks", "replaying"
)


@pytest.fixture(scope="session")
def build():
    """The build tree, or an installed one."""
    tree = Path(os.environ.get("ASSAY_BUILD", ROOT / "build")).resolve()
    if not (tree / "bin" / "assay").exists():
        pytest.exit(f"{tree} has no bin/assay: run scripts/test, or set ASSAY_BUILD")
    return tree


@pytest.fixture(scope="session")
def cuda_tool():
    """Finds a program of the CUDA toolkit, or skips the test."""

    def find(name):
        path = shutil.which(name) or shutil.which(name, path="/usr/local/cuda/bin")
        return path or pytest.skip(f"needs {name}")

    return find


@pytest.fixture
def package(build, monkeypatch):
    """Has this process and its children use the checkout's gpu_assay with the build under test."""
    monkeypatch.setenv("ASSAY_BUILD", str(build))
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"), prepend=os.pathsep)


@pytest.fixture
def assay(build, tmp_path):
    """Runs the command in the test's directory, and checks its exit status unless that is None."""

    def run(*words, status=0, env=None, **keywords):
        keywords.setdefault("cwd", tmp_path)
        keywords.setdefault("errors", "backslashreplace")
        result = subprocess.run(
            [build / "bin" / "assay", *map(str, words)],
            env={**os.environ, **(env or {})},
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
            **keywords,
        )
        assert status in (None, result.returncode), result.stdout + result.stderr
        return result

    return run


# Their items may share a name.
BY_POSITION = ("devices", "launches")


def null_paths(value, path=""):
    if value is None:
        yield path
    elif isinstance(value, dict) and not path.endswith("].json"):  # that is the program's own
        for key, member in value.items():
            yield from null_paths(member, f"{path}.{key}" if path else key)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            named = isinstance(item, dict) and "name" in item and path not in BY_POSITION
            yield from null_paths(item, f"{path}[{item['name'] if named else index}]")


@pytest.fixture(scope="session")
def check_record():
    """Holds a record to the schema, and to the rule that every null has a reason."""
    try:
        from jsonschema import Draft202012Validator

        schema = json.loads((ROOT / "docs" / "record.schema.json").read_text())
        validate = Draft202012Validator(schema).validate
    except ImportError:  # a GPU machine may have only the frameworks
        validate = None

    def check(record):
        assert set(null_paths(record)) == set(record["unavailable"])
        assert all(record["unavailable"].values())
        if validate:
            validate(record)
        return record

    return check


@pytest.fixture
def task_steps(build, assay, check_record, tmp_path):
    """Makes a runner of task-steps for a machine: "", "-standin" or "-cuda"."""

    from task_checks import Steps  # after its assertions have been registered

    def on(machine):
        program = build / "tests" / "bin" / f"task-steps{machine}"
        if machine and not program.exists():
            pytest.skip("needs a build with the CUDA toolkit")
        return Steps(program, assay, check_record, tmp_path)

    return on


@dataclass
class Audit:
    record: dict
    path: Path
    stdout: str
    stderr: str

    def phase(self, name):
        (phase,) = (phase for phase in self.record["phases"] if phase["name"] == name)
        return phase


@pytest.fixture
def audit(assay, check_record, tmp_path_factory):
    """Runs `assay run`, and checks and verifies the record."""

    def run(command, *options, **keywords):
        path = tmp_path_factory.mktemp("audit") / "record"
        result = assay("run", "-o", path, *options, "--", *command, **keywords)
        record = check_record(json.loads((path / "record.json").read_text()))
        assay("verify", path)
        return Audit(record, path, result.stdout, result.stderr)

    return run
