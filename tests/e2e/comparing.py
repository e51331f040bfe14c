"""What the tests of `assay compare` share: a checked comparison, and programs that follow a script.

The test_compare files load it as a plugin. A verdict is only ever asserted of scripted
numbers, so that a loaded machine can't change it.
"""

import itertools
import shlex
from dataclasses import dataclass
from pathlib import Path

import pytest

from support import read_record, unwrapped


@dataclass
class Comparison:
    record: dict
    path: Path
    text: str

    @property
    def judged(self):
        return [item for item in self.record["comparisons"] if item["judged"]]

    @property
    def speeds(self):
        return [item["speed"] for item in self.judged]

    @property
    def outputs(self):
        return [arm["outputs"] for arm in self.record["arms"]]

    def of_runs(self, key, arm=None):
        return [run.get(key) for run in self.record["runs"] if arm in (None, run["arm"])]


@pytest.fixture
def compare(assay, check_record, tmp_path_factory):
    """Runs `assay compare` with options given as one string, and checks and verifies the record."""

    def run(options, *commands, **keywords):
        path = tmp_path_factory.mktemp("comparison") / "record"
        result = assay("compare", "-o", path, *shlex.split(options), *commands, **keywords)
        record = check_record(read_record(path))
        assay("verify", path)
        return Comparison(record, path, unwrapped(result.stdout + result.stderr))

    return run


@pytest.fixture
def script(tmp_path):
    """Makes the command of a shell script, in which $run counts its own runs from 0."""
    numbers = itertools.count()

    def make(body):
        path = tmp_path / f"script{next(numbers)}.sh"
        path.with_suffix(".runs").touch()
        path.write_text(
            f'runs="${{0%.sh}}.runs"; run=0\n'
            f'while read -r _; do run=$((run + 1)); done <"$runs"; echo >>"$runs"\n{body}\n'
        )
        return shlex.join(["sh", str(path)])

    return make


@pytest.fixture
def prints(script):
    """Makes a command that prints {"value": ...} with each of these in turn, round and round."""

    def make(*values):
        words = shlex.join(map(str, values))
        return script(f'set -- {words}; shift $((run % $#)); echo "{{\\"value\\": $1}}"')

    return make


@pytest.fixture
def steps(truth):
    """Makes the command of the program of known truth."""
    return lambda text: shlex.join(truth(text))
