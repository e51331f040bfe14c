"""Judges a record against what the measured program knows to be true of its own run.

A workload prints one line of JSON with four objects. In "exact", "close" and "at_least", a key is
the path of a figure in record.json and the value is what it must be. "facts" holds anything else.
"""

import json
import math
import re
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

CLOSE_RELATIVE = 0.02
# A known time leaves out the launch before it and the wake-up after it.
CLOSE_ABSOLUTE_SECONDS = 0.002


def figure(record: Json, path: str) -> Any:
    """The figure at a path such as phases[step].count, or None if it is null or absent."""
    node: Any = record
    for key, name in re.findall(r"(\w+)(?:\[([^]]*)\])?", path):
        node = node.get(key) if node else None
        if name:
            node = next((item for item in node or [] if item["name"] == name), None)
    return node


def read_truth(output: str) -> Json:
    """The last truth in a program's standard output, where a profiler may have printed too."""
    lines = [line for line in output.splitlines() if line.startswith('{"exact"')]
    if not lines:
        raise ValueError(f"the program printed no truth:\n{output}")
    truth: Json = json.loads(lines[-1])
    return truth


@dataclass(frozen=True)
class Claim:
    path: str
    relation: str
    expected: float
    recorded: float | None

    @property
    def holds(self) -> bool:
        if self.recorded is None:
            return False
        if self.relation == "close":
            return math.isclose(
                self.recorded, self.expected, rel_tol=CLOSE_RELATIVE, abs_tol=CLOSE_ABSOLUTE_SECONDS
            )
        if self.relation == "at_least":
            return self.recorded >= self.expected
        return self.recorded == self.expected

    def __str__(self) -> str:
        return f"{self.path}: recorded {self.recorded}, truth {self.expected} ({self.relation})"


def needs_kernel_records(path: str) -> bool:
    return path.startswith(("kernels[", "device_time.")) or path.endswith(".device_seconds")


def judge(record: Json, truth: Json, *, kernels: bool) -> list[Claim]:
    """Every claim that an audit with or without --kernels must bear out."""
    claims = [
        Claim(path, relation, expected, figure(record, path))
        for relation in ("exact", "close", "at_least")
        for path, expected in truth[relation].items()
        if kernels or not needs_kernel_records(path)
    ]
    if not claims:
        raise ValueError("the program claimed nothing that this audit could get wrong")
    return claims
