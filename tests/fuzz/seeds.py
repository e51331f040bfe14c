"""Makes the harnesses' first inputs; input.h gives their form.

    seeds.py OUT [FOLDER...]

Writes OUT/HARNESS/*: from tests/fixtures, from small files made here, and from the snapshots and
modules below the FOLDERs, and the records there that have something new.
"""

import hashlib
import io
import json
import struct
import sys
import zipfile
from pathlib import Path

import numpy as np
import zstandard

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "e2e"))
from tensor_files import DTYPE_NAMES, npy_bytes, raw_safetensors, safetensors_bytes, zip_bytes  # noqa: E402
from test_amd_code import recompress  # noqa: E402

MOST_BYTES = 1 << 17
MOST_STREAM_BYTES = 12_000
AMD_MAGIC = b"\x7fELF\2\1\1\x40"
MODULE_MAGICS = (b"\x7fELF\2\1\1\x33", b"\x7fELF\2\1\1\x41", AMD_MAGIC)
CONDITIONS = "wall_seconds<2ms\nmemory.peak_bytes<=40MiB\nphases[step].count==10\nstatus!=failed"
VIEWS = """let W = 4  # of the image
view all = arg1:u8:W*2,ceil(block_x + 1, 99):W+8,1
[^(blur|k)]
scratch arg0+4:f32:2
padding arg0+24:i16:W%3
candidate grid = ceil(grid_x, 4), max(1, 0x2)
candidate entry = fast
control options = -DA=1
"""
PTX = """.version 8.0
.target sm_80, debug
.file 1 "a{.cu"
.extern .global .u32 elsewhere;
.global .v2 .f32 pair, grid[3][0x4] = {{1.0, -2.5e3}, {0f3F800000}};
.const .u16 open[] = {1, 2, 3};
.global .u64 address = generic(pair) + 4;
.global .attribute(.managed) .texref texture = {width = 4};
.func helper(.param .u64 .ptr .global p) { ld.global.u8 %r, [p]; }
.visible .entry k(.param .u64 .ptr.global.align 128 a, .param.u64 b,
  .param .align 16 .b8 c[32], .param .f32 d) .maxntid 64, 1, 1 .pragma "x"; { { ret; } }
"""
CUDA_LAUNCH = """module = k.ptx
buffer x = x.npy
let N = size(x) * shape(x, 0)
buffer y = zeros(f32, N, 4)
buffer table = {x, y + 8}
variable open = u16(1, 2, 3)
[k]
grid = ceil(N, 2), 2
block = 32
shared = 64
cluster = 1, 2
cooperative = true
arg table
arg y
arg s = {null, i32(N - 1), {bf16(-inf), u8(2)}, align(16, f64(1, 2e-3))}
arg a = f32(0.5)
"""
OPENCL_LAUNCH = """module = "k.cl"
options = -DA=1
buffer x = i32(1, 2, 3, 4, 5, 6, 7, 8)
buffer y = zeros(f8_e4m3, 64)
[k]
grid = 64
arg x
arg y
arg local(16)
"""
SYMBOLS = """_ZN5space5largeILi3EEEvi5LargePf
_ZZN2at6native4copyERNS_14TensorIteratorEENKUlvE_clEv
void (anonymous namespace)::k<a::b<1>, {lambda(int)#1}>(float*) [clone .cold]
bool a::operator<<(b const&) const"""
WORDS = [
    "--timeout=1.5s\n-o\nx\n--label\na=b\n-q\n--\ntrue",
    '--atol\n1e-6\n--ulp=3\n--threshold=2%\n--format\njson\nA=1 ./a \'b c\' "d\\"" \\e\nb | c $D',
    "512MiB\n1.5G\n40GB\n200ms\n2m\nceil(N, 256) * -(0x40 % 7), min(least, 2) / -1",
    "threads=8,slot=512K,depth=2\nmethod=2,streams=1,pin=0,spin=0",
    CONDITIONS,
    "phases[0].name=='a b'\nkernels[k<1>].count>=1e3\ndevices[0].power_watts.max>1.5 kW",
    "SLURM_PROCID=1\nSLURM_NTASKS=2\nSLURM_JOB_ID=3\nSLURM_STEP_ID=0\nRANK=0\nWORLD_SIZE=4",
    "OMPI_COMM_WORLD_RANK=1\nOMPI_COMM_WORLD_SIZE=2\nPMIX_NAMESPACE=a\nPMI_RANK=0\nPMI_SIZE=1",
]
ANY_JSON = '{"a":[1,-0,2.5e-3,true,false,null,{}],"b":"\\u00e9\\n","c":{"d":[[]]}}\n'


def joined(parts):
    def as_bytes(contents):
        return contents.encode() if isinstance(contents, str) else contents

    return b"\n".join(
        b"==> %b <==\n%b" % (name.encode(), as_bytes(contents)) for name, contents in parts.items()
    )


def compact(document):
    return json.dumps(document, separators=(",", ":"))


def events_of(path):
    reader = zstandard.ZstdDecompressor().stream_reader(
        io.BytesIO(path.read_bytes()), read_across_frames=True
    )
    stream, start = reader.read(), 0
    while start + 8 <= len(stream) and (size := struct.unpack_from("<H", stream, start + 2)[0]):
        yield stream[start : start + size]
        start += size


def thinned(events):
    """Leaves out the middle of the commonest types, until the stream is small."""
    types = [event[0] for event in events]
    for kept in (len(events), 64, 16, 4):
        places = {type: [i for i, each in enumerate(types) if each == type] for type in set(types)}
        chosen = sorted({i for each in places.values() for i in each[:kept] + each[-kept:]})
        stream = b"".join(events[i] for i in chosen)
        if len(stream) <= MOST_STREAM_BYTES:
            break
    return stream


def first_trials(events):
    starts = [i for i, event in enumerate(events) if event[0] == 15]
    return events[: starts[8]] + events[-1:] if len(starts) > 8 else events


def journal_of(events):
    pieces = (event[16:].rstrip(b"\0") + b"," * event[8] for event in events)
    return b"[" + b"".join(pieces).rstrip(b",") + b"]"


def parts_of_record(folder, with_figures):
    document = json.loads((folder / "record.json").read_text())
    document["provenance"].pop("environment", None)
    if not with_figures:
        givens = {key: document[key] for key in ("schema_version", "kind", "provenance")}
        document = {**givens, "status": "incomplete", "unavailable": {}}
    parts = {"record.json": compact(document)}
    for path in folder.glob("*.zst"):
        if path.stem == "chunks":
            parts[path.name] = path.read_bytes()
        elif path.stem == "journal":
            parts["journal.json"] = journal_of(events_of(path))
        else:
            events = first_trials(list(events_of(path)))
            is_comparison = document["kind"] == "compare"
            parts[f"{path.stem}.events"] = b"".join(events) if is_comparison else thinned(events)
    return parts


def from_record(folder):
    raw, whole = (parts_of_record(folder, with_figures) for with_figures in (False, True))
    if "chunks.zst" in raw:
        yield "captures", {**raw, "views": VIEWS}
    else:
        yield "events", raw
    yield "records", whole
    yield "records", {"record.json": whole["record.json"], "require": CONDITIONS}
    if json.loads(raw["record.json"])["kind"] == "run":
        for harness, parts in ("events", raw), ("records", whole):
            yield harness, as_two_ranks(parts)


def as_two_ranks(parts):
    job = {}
    for rank in range(2):
        document = json.loads(parts["record.json"])
        place = {"launcher": "slurm", "rank": rank, "rank_count": 2, "restarts": 0, "job": "1"}
        document["provenance"].setdefault("rank", {}).update(place)
        ranked = {**parts, "record.json": compact(document)}
        job |= {f"rank-{rank}/{name}": contents for name, contents in ranked.items()}
    return job


def fatbins(code):
    """The code as it is, in LZ4 with a match at its end, and in zstd."""
    full, rest = divmod(len(code) - 15, 255)
    in_lz4 = b"\xf0" + b"\xff" * full + bytes([rest]) + code + b"\1\0"
    kind = 2 if code.startswith(b"\x7fELF") else 1
    for flags, payload, size in [
        (0, code, 0),
        (0x2000, in_lz4, len(code) + 4),
        (0x8000, zstandard.compress(code), len(code)),
    ]:
        fields = kind, 1, 64, len(payload), len(payload), 90, flags, size
        entry = struct.pack("<HHIQI8xI8xQ8xQ", *fields) + payload
        yield struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entry)) + entry


def offload_bundles(code):
    name = b"hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-"
    entry = struct.pack("<4Q", 1, 56 + len(name), len(code), len(name)) + name
    plain = b"__CLANG_OFFLOAD_BUNDLE__" + entry + code
    yield plain
    yield recompress(plain, 1, 0) + bytes(8) + recompress(plain, 3, 1)


def from_module(code):
    for module in code, *(offload_bundles if code.startswith(AMD_MAGIC) else fatbins)(code):
        yield "code", {"module": module}


def features_of(folder):
    """The keys of a record's document and the types of its events."""

    def keys(value):
        if isinstance(value, list):
            return set().union(*map(keys, value))
        if not isinstance(value, dict):
            return set()
        return {key for key in value if key.isidentifier()} | keys(list(value.values()))

    streams = (path for path in folder.glob("*.zst") if path.stem not in ("chunks", "index"))
    types = {event[0] for path in streams for event in events_of(path)}
    return types | keys(json.loads((folder / "record.json").read_text()))


def from_folder(folder):
    seen = set()
    for path in sorted(folder.rglob("*")):
        if not path.is_file() or path.stat().st_size > MOST_BYTES:
            continue
        contents = path.read_bytes()
        if path.name == "record.json":
            if sum(raw.stat().st_size for raw in path.parent.glob("*.zst")) > MOST_BYTES:
                continue
            try:
                if not (features := features_of(path.parent)) <= seen:
                    seen |= features
                    yield from from_record(path.parent)
            except (ValueError, KeyError, AttributeError, TypeError, OSError, zstandard.ZstdError):
                continue  # the tests leave damaged records too
        elif contents.startswith(MODULE_MAGICS) or (
            path.suffix == ".ptx" and b".entry" in contents
        ):
            yield from from_module(contents)
        elif path.suffix == ".json" and b'"kind": "snapshot"' in contents:
            yield "records", {"before.json": contents, "after.json": contents}


def tensor_files():
    for dtype in DTYPE_NAMES:
        a = np.arange(1, 13).reshape(3, 4).astype(dtype)
        b = np.where(np.arange(4) == 2, a[::-1], a)
        files = {"a.safetensors": {"é": a}, "b.safetensors": {"é": b, "empty": a[:0]}}
        yield "safetensors", {name: safetensors_bytes(each) for name, each in files.items()}
        if dtype.type.__module__ == "numpy":
            other = np.asfortranarray(b.astype(dtype.newbyteorder(">")))
            yield "npy", {"a.npy": npy_bytes(a), "b.npy": npy_bytes(other)}
    cube = np.arange(24, dtype="f4").reshape(2, 3, 4)
    yield "npy", {"a.npy": npy_bytes(cube, version=(2, 0)), "b.npy": npy_bytes(cube[0, 0, 0])}
    header = {"__metadata__": {"a": "\n\U0001f600"}}
    header["b"] = {"dtype": "U8", "shape": [], "data_offsets": [0, 1], "more": [{"a": -1.5}, None]}
    yield "safetensors", {
        "a.safetensors": safetensors_bytes({"weight": cube, "bias": cube[0]}),
        "b.safetensors": raw_safetensors(header, b"1"),
        "model.safetensors.index.json": compact(
            {"metadata": {}, "weight_map": {"weight": "a.safetensors", "b": "b.safetensors"}}
        ),
    }  # fmt: skip

    members = [("a.npy", npy_bytes(np.asfortranarray(cube))), ("b.npy", npy_bytes(cube[0] + 1))]
    stored = zip_bytes([("a.npy", npy_bytes(cube)), ("b.npy", npy_bytes(cube[0]))])
    yield "npz", {"a.npz": stored, "b.npz": zip_bytes(members, zipfile.ZIP_DEFLATED)}
    yield "npz", {"a.npz": zip_bytes(members), "b.npz": open_zip64(members)}


def open_zip64(members):
    """Deflated at level 0, so that a changed byte is a changed byte of the member."""
    stream = io.BytesIO()
    limit, zipfile.ZIP64_LIMIT = zipfile.ZIP64_LIMIT, 1
    with zipfile.ZipFile(stream, "w") as archive:
        for name, contents in members:
            archive.writestr(zipfile.ZipInfo(name), contents, zipfile.ZIP_DEFLATED, 0)
    zipfile.ZIP64_LIMIT = limit
    return stream.getvalue()


def typed_files():
    array = npy_bytes(np.arange(6, dtype="f4").reshape(2, 3))
    views = "view a = [arg0+8]+4:f32:2\nview b = y:bf16:i32(arg2@8)\nscratch [table]"
    yield "captures", {"launch.pack": CUDA_LAUNCH, "k.ptx": PTX, "x.npy": array, "views": views}
    source = {"k.cl": '#include "k.h"\nkernel void k() {}', "k.h": "#pragma once\n#define A"}
    views = VIEWS.replace("\n", "\r\n").encode("utf-16")
    yield "captures", {"launch.pack": OPENCL_LAUNCH, **source, "views": views}
    yield "code", {"symbols": SYMBOLS}
    yield from from_module(PTX.encode())
    record = {"schema_version": 1, "kind": "run", "status": "passed", "provenance": {}}
    record |= {"wall_seconds": 0.001, "memory": {"peak_bytes": None}}
    record |= {"phases": [{"name": "step", "count": 10}], "kernels": [{"name": "k<1>", "count": 1}]}
    record["unavailable"] = {"memory.peak_bytes": "no ledger"}
    for words in WORDS:
        yield "options", {"words": words, "record.json": compact(record)}
    yield "options", {"any.json": ANY_JSON}
    yield "options", {"any.json": 'loss\n{"a": NaN, "b": [-Infinity, 18446744073709551616]} \n{}'}


def write_seeds(out, seeds):
    """Takes pairs of a harness and an input's parts."""
    for harness, parts in seeds:
        if len(contents := joined(parts)) <= MOST_BYTES:
            (out / harness).mkdir(parents=True, exist_ok=True)
            (out / harness / hashlib.sha1(contents).hexdigest()).write_bytes(contents)


def write_all_seeds(out, folders=()):
    write_seeds(out, [*tensor_files(), *typed_files()])
    for folder in HERE.parent / "fixtures", *folders:
        write_seeds(out, from_folder(folder))


if __name__ == "__main__":
    write_all_seeds(Path(sys.argv[1]), map(Path, sys.argv[2:]))
