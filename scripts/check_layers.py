"""Checks that includes follow the layers of docs/architecture.md: check_layers.py SRC

1. A folder includes only from itself and from the folders below it, as "folder/file.h".
2. Nothing includes agent/, and no job includes another.
3. agent/ and the folders below it run inside the measured program, so they use no library but libc.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS = [
    "cli",
    "api",
    "report",
    "jobs",
    "supervise",
    "summary",
    "record",
    "analysis",
    "loader",
    "device",
    "sensor",
    "tensor",
    "module",
    "codec",
    "agent",
    "driver",
    "event",
    "base",
]
JOBS = {
    "audit",
    "compare",
    "capture",
    "pack",
    "replay",
    "load",
    "task",
    "snapshot",
    "doctor",
    "inspect",
}
SOURCE_SUFFIXES = {".c", ".h", ".cu", ".cuh", ".def", ".inc"}

INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)[>"]')
LIBC_HEADER = re.compile(
    r"""(arpa|asm|linux|netinet|sys)/.*
    | (assert|ctype|dirent|dlfcn|elf|endian|errno|execinfo|fcntl|float|fnmatch|ftw|glob|inttypes
       |libgen|limits|link|locale|malloc|math|poll|pthread|pwd|regex|sched|search|semaphore|setjmp
       |signal|spawn|stdalign|stdarg|stdatomic|stdbool|stddef|stdint|stdio|stdlib|stdnoreturn
       |string|strings|termios|threads|time|unistd|wchar)\.h""",
    re.VERBOSE,
)
# Vendors' libraries are opened at run time, as is the unwinder, and xxhash.h is compiled in.
UNLINKED_HEADER = re.compile(
    r"(CL|hip|nvtx3)/.*|(cuda|cupti|generated_|nvml)\w*\.h|(unwind|xxhash)\.h"
)


def job_of(path: str) -> str | None:
    """The job that jobs/audit.h, jobs/audit_options.h or jobs/audit/options.h belongs to."""
    folder, name, *_ = re.split(r"[/_.]", path)
    return name if folder == "jobs" and name in JOBS else None


def project_include_fault(source: str, header: str) -> str | None:
    own, other = source.split("/")[0], header.split("/")[0]
    if other not in LAYERS or ".." in header.split("/"):
        return 'write it as "folder/file.h", relative to src/'
    if other == "agent" and own != "agent":
        return "nothing includes agent/"
    if LAYERS.index(other) < LAYERS.index(own):
        return f"{other}/ is above {own}/"
    if own == "jobs" and job_of(header) not in (None, job_of(source)):
        return "no job includes another"
    return None


def include_fault(source: str, header: str, quoted: bool) -> str | None:
    own, other = source.split("/")[0], header.split("/")[0]
    if other == "assay":
        return None
    if source.endswith(".cu") and header == Path(source).with_suffix(".h").name:
        return None  # hiprtc is handed a kernel's own header, by its bare name
    if quoted or other in LAYERS:
        return project_include_fault(source, header)
    is_guest = LAYERS.index(own) >= LAYERS.index("agent")
    if is_guest and not (LIBC_HEADER.fullmatch(header) or UNLINKED_HEADER.fullmatch(header)):
        return f"{own}/ may use only libc, vendors' headers and xxhash.h"
    return None


def faults(root: Path) -> Iterator[str]:
    files = sorted(file for file in root.rglob("*") if file.suffix in SOURCE_SUFFIXES)
    if not files:
        yield f"{root}: no source files"
    for file in files:
        source = file.relative_to(root).as_posix()
        if source.split("/")[0] not in LAYERS:
            yield f"{file}: its folder has no place among the layers"
            continue
        for number, line in enumerate(file.read_text().splitlines(), 1):
            include = INCLUDE.match(line)
            if include and (fault := include_fault(source, include[2], include[1] == '"')):
                yield f"{file}:{number}: {include[2]}: {fault}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]))) or None)
