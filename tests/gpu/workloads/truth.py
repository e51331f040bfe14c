"""What a Python workload knows to be true of its own run. bench/claims.py reads the format."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path


@dataclass
class Truth:
    """Claims about figures, keyed by their path in record.json, and other facts of the run."""

    exact: dict[str, float] = field(default_factory=dict)
    close: dict[str, float] = field(default_factory=dict)
    at_least: dict[str, float] = field(default_factory=dict)
    facts: dict[str, float] = field(default_factory=dict)

    def print(self) -> None:
        resident_pages = int(Path("/proc/self/statm").read_text().split()[1])
        self.facts["resident_bytes"] = resident_pages * os.sysconf("SC_PAGESIZE")
        print(json.dumps(asdict(self)), flush=True)
