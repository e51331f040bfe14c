"""Do time and memory grow in step with the input, at ten times a large one?

Each scene is made at two sizes, and each command that reads it is run on both. The figures are CPU
time, the least of --runs, and peak resident memory. `assay run --no-agent` takes them, because a
child of this script would start with the script's own peak. A command that audits or captures
includes its program. Linear growth gives a factor of 10 at most, and quadratic growth 100.
"""

import argparse
import functools
import io
import json
import shlex
import shutil
import struct
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from claims import figure
from harness import (
    ASSAY,
    MIB,
    OPTIONS,
    ROOT,
    Row,
    audit,
    built_program,
    main,
    new_record_path,
    read_record,
    require,
    run,
    verdict,
)

FACTOR = 10
MOST_GROWTH = 20  # sorting and the processor's caches add some
SHORTEST_SECONDS = 0.01  # a shorter time is mostly that of starting
CHUNK_BYTES = 256 << 10
OUTPUT = "{output}"  # a new path for each run

Words = list[str | Path]
Commands = Iterator[tuple[str, Words]]
Scene = Callable[[Path, int], Commands]


def confirm(what: str, found: object, wanted: int) -> None:
    """An input that was cut short would be quick to read."""
    if found != wanted:
        raise RuntimeError(f"the scene has {found} {what}, not {wanted}")


def readers(record: Path, has_trace: bool = False) -> Commands:
    yield "verify", ["verify", record]
    yield "diff", ["diff", record, record]
    yield "report --full", ["report", "--full", record]
    for name in ["json", "csv", "markdown", "html"] + ["perfetto"] * has_trace:
        yield f"report as {name}", ["report", "--format", name, "-o", OUTPUT, record]


def made(record: Path, command: str, *words: str | Path) -> Commands:
    run([ASSAY, command, "-o", str(record), *map(str, words)])
    yield command, [command, "-o", OUTPUT, *words]


def truth(steps: str) -> list[str]:
    require("opencl")
    return ["--", built_program("truth"), *shlex.split(steps)]


def kernels(folder: Path, count: int) -> Commands:
    run([built_program("make-kernel-record"), str(folder / "run"), str(20 * count), str(count)])
    confirm("kernels", len(read_record(folder / "run")["kernels"]), count)
    yield from readers(folder / "run", has_trace=True)


def phases(folder: Path, count: int) -> Commands:
    steps = f"open context repeat {count} [ begin-numbered buffer a 64 launch quick end ] finish"
    yield from made(folder / "run", "run", "--kernels", *truth(steps))
    confirm("phases", len(read_record(folder / "run")["phases"]), count)
    yield from readers(folder / "run", has_trace=True)


def processes(folder: Path, count: int) -> Commands:
    steps = f"context repeat {count} [ fork [ begin work buffer a 64 end ] wait ]"
    yield from made(folder / "run", "run", *truth(steps))
    confirm("phases' entries", figure(read_record(folder / "run"), "phases[work].count"), count)
    yield from readers(folder / "run", has_trace=True)


def ledger(record: Path, count: int, program: list[str]) -> Commands:
    yield from made(record, "run", *program)
    confirm("buffers", figure(read_record(record), "memory.peak_bytes") // 64, count)
    yield from readers(record, has_trace=True)


def allocations(folder: Path, count: int) -> Commands:
    return ledger(folder / "run", count, truth(f"context repeat {count} [ buffer a 64 ]"))


def call_sites(folder: Path, count: int) -> Commands:
    require("opencl")
    return ledger(folder / "run", count, ["--", built_program("opencl-call-sites"), str(count)])


def ranks(folder: Path, count: int) -> Commands:
    for rank in range(count):
        stored = ROOT / "tests" / "fixtures" / "memory-history-h200"
        shutil.copytree(stored, folder / "job" / f"rank-{rank}")
    return readers(folder / "job")


def pairs(folder: Path, count: int) -> Commands:
    yield from made(folder / "pairs", "compare", "--pairs", str(count), "true", "true")
    yield from readers(folder / "pairs")


def write_safetensors(path: Path, names: list[str], value: float) -> None:
    entries = {
        name: {"dtype": "F32", "shape": [4], "data_offsets": [16 * place, 16 * place + 16]}
        for place, name in enumerate(names)
    }
    header = json.dumps(entries).encode()
    data = np.full(4 * len(names), value, np.float32).tobytes()
    path.write_bytes(struct.pack("<Q", len(header)) + header + data)


def tensor_readers(first: Path, second: Path) -> Commands:
    for name in "text", "json", "csv", "html":
        yield f"inspect as {name}", ["inspect", "--format", name, first]
    yield "diff, equal", ["diff", first, first]
    yield "diff, within a tolerance", ["diff", "--atol", "2", first, second]


def loading(path: Path) -> tuple[str, Words]:
    return "load", ["load", "-o", OUTPUT, "--cache", "warm", "--pairs", "1", path]


def tensors(folder: Path, count: int) -> Commands:
    files = folder / "a.safetensors", folder / "b.safetensors"
    for value, path in enumerate(files):
        write_safetensors(path, [f"model.layers.{i}.weight" for i in range(count)], value)
    yield from tensor_readers(*files)
    yield loading(files[0])


def shards(folder: Path, count: int) -> Commands:
    index: dict[str, str] = {}
    for shard in range(count):
        names = [f"model.layers.{shard}.experts.{i}.weight" for i in range(100)]
        write_safetensors(folder / f"{shard}.safetensors", names, shard)
        index |= dict.fromkeys(names, f"{shard}.safetensors")
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": index}))
    yield loading(folder)


def members(folder: Path, count: int) -> Commands:
    files = folder / "a.npz", folder / "b.npz"
    for value, path in enumerate(files):
        np.save(member := io.BytesIO(), np.full(4, value, np.float32))
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for index in range(count):
                archive.writestr(f"array_{index}.npy", member.getvalue())
    return tensor_readers(*files)


def replayed(folder: Path) -> Commands:
    yield from readers(folder / "capture")
    yield from made(folder / "replay", "replay", "--runs", "2", folder / "capture")
    for label, words in readers(folder / "replay"):
        yield f"the replay's {label}", words


def launches(folder: Path, count: int) -> Commands:
    program = truth(f"open repeat {count} [ launch quick ] finish")
    yield from made(folder / "capture", "capture", "-k", "quick", "--count", str(count), *program)
    confirm("launches", len(read_record(folder / "capture")["captured"]), count)
    yield from replayed(folder)


def packed(folder: Path, buffers: list[str]) -> Commands:
    require("opencl")
    (folder / "bump.cl").write_text("kernel void bump(global uint *x) { x[0]++; }\n")
    lines = ["module = bump.cl", *buffers, "[bump]", "grid = 1", "arg b0"]
    (folder / "bump.pack").write_text("\n".join(lines))
    yield from made(folder / "capture", "pack", folder / "bump.pack")
    yield from replayed(folder)


def buffers(folder: Path, count: int) -> Commands:
    return packed(folder, [f"buffer b{i} = u32({i}, 1)" for i in range(count)])


def chunks(folder: Path, count: int) -> Commands:
    data = np.lib.format.open_memmap(folder / "x.npy", "w+", np.uint32, (count, CHUNK_BYTES // 4))
    data[:, 0] = np.arange(1, count + 1)
    data.flush()
    return packed(folder, ["buffer b0 = x.npy"])


def module(folder: Path, count: int) -> Commands:
    lines = [".version 7.8", ".target sm_90", ".address_size 64"]
    description = ["module = many.ptx"]
    for index in range(count):
        name = f"kernel_{index:06}"
        lines += [f".global .u32 count_{index};"]
        lines += [f".visible .entry _Z{len(name)}{name}Pf(.param .u64 x) {{ ret; }}"]
        description += [f"[{name}]", "grid = 1", "block = 1", "arg null"] * (index < 10)
    (folder / "many.ptx").write_text("\n".join(lines))
    (folder / "many.pack").write_text("\n".join(description))
    for name in "text", "json", "csv", "html":
        yield f"inspect as {name}", ["inspect", "--format", name, folder / "many.ptx"]
    yield "pack, ten of them", ["pack", "-o", OUTPUT, folder / "many.pack"]


SCENES: dict[str, tuple[Scene, int]] = {
    "kernels": (kernels, 6_000),
    "phases": (phases, 400),
    "processes": (processes, 200),
    "allocations": (allocations, 50_000),
    "call-sites": (call_sites, 1_600),
    "ranks": (ranks, 200),
    "pairs": (pairs, 300),
    "tensors": (tensors, 20_000),
    "shards": (shards, 40),
    "npz-members": (members, 10_000),
    "launches": (launches, 100),
    "buffers": (buffers, 400),
    "chunks": (chunks, 200),
    "module-kernels": (module, 5_000),
}


def cost(words: Words) -> tuple[float, int]:
    """CPU seconds, and peak bytes of the largest process."""
    costs = []
    for _ in range(OPTIONS.runs):
        output = new_record_path()
        command = [str(output if word == OUTPUT else word) for word in words]
        record, _ = audit([ASSAY, *command], "--no-agent")
        costs.append((figure(record, "cpu.seconds"), figure(record, "host_memory.peak_bytes")))
        shutil.rmtree(output) if output.is_dir() else output.unlink(missing_ok=True)
    return min(costs)


def costs_at(scene: Scene, count: int) -> dict[str, tuple[float, int]]:
    folder = new_record_path()
    folder.mkdir()
    costs = {label: cost(words) for label, words in scene(folder, count)}
    shutil.rmtree(folder)
    return costs


def measure(name: str) -> Iterator[Row]:
    if OPTIONS.scenes and name not in OPTIONS.scenes:
        return
    scene, count = SCENES[name]
    small, large = costs_at(scene, count), costs_at(scene, FACTOR * count)
    for label, (seconds, peak_bytes) in large.items():
        slower = seconds / max(small[label][0], SHORTEST_SECONDS)
        larger = peak_bytes / small[label][1]
        yield Row(
            f"{FACTOR * count:,} {name}: {label}",
            f"{seconds:.2f} s, {slower:.1f} times; {peak_bytes / MIB:.0f} MiB, {larger:.1f} times",
            f"at most {MOST_GROWTH} times",
            verdict(max(slower, larger) <= MOST_GROWTH),
            {"small": small[label], "large": large[label]},
        )


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scenes", nargs="+", choices=SCENES, help="only these")
    parser.add_argument("--runs", type=int, default=2, help="of each command at each size")


if __name__ == "__main__":
    main(__doc__, {name: functools.partial(measure, name) for name in SCENES}, add_options)
