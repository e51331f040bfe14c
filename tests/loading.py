"""assay/load.h and a little of CUDA and HIP through ctypes, and checkpoints of known bytes."""

import ctypes as c
import json
import os
import random
import struct
from pathlib import Path

KIB, MIB = 1 << 10, 1 << 20
AUTO, STREAM, DIRECT = range(3)
BAD_INPUT, UNAVAILABLE, STOPPED = 1, 2, 3
GUARD = b"\xee" * 3  # between destinations, which it also leaves unaligned

# Some share a chunk, some span many, and one is empty.
MIXED_SIZES = [5, 0, 4096, 3 * MIB + 1, *range(1, 1500), 70_001, 5 * MIB, 1]


def structure(**fields):
    return type("Structure", (c.Structure,), {"_fields_": list(fields.items())})


size, u64, pointer, text = c.c_size_t, c.c_uint64, c.c_void_p, c.c_char_p
Error = structure(status=c.c_int, cause=c.c_char * 1024, remedy=c.c_char * 256)
Tensor = structure(
    size=size, name=text, dtype=text, shape=c.POINTER(u64), rank=size, size_bytes=u64, file=text,
    offset_bytes=u64,
)  # fmt: skip
Part = structure(size=size, tensor=size, offset_bytes=u64, size_bytes=u64, destination=pointer)
Options = structure(
    size=size, device=text, stream=pointer, method=c.c_int, threads=c.c_uint32, slot_bytes=u64,
    cancel=c.POINTER(c.c_int), tuning=text,
)  # fmt: skip
Report = structure(
    size=size, cached_bytes=u64, direct_bytes=u64, threads=c.c_uint32, slot_bytes=u64,
    staging_bytes=u64, seconds=c.c_double, preparation_seconds=c.c_double, fallback=c.c_char * 256,
)  # fmt: skip


def write_checkpoint(path, sizes, seed=0, prefix="t"):
    """Gives each tensor's bytes by its name, in the file's order."""
    source = random.Random(seed)
    tensors = {f"{prefix}{i}": source.randbytes(length) for i, length in enumerate(sizes)}
    header, end = {"__metadata__": {"seed": str(seed)}}, 0
    for name, data in tensors.items():
        header[name] = {"dtype": "U8", "shape": [len(data)], "data_offsets": [end, end + len(data)]}
        end += len(data)
    spelt = json.dumps(header).encode()
    Path(path).write_bytes(b"".join([struct.pack("<Q", len(spelt)), spelt, *tensors.values()]))
    return tensors


def evict(path, offset=0):
    with open(path, "rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), offset, 0, os.POSIX_FADV_DONTNEED)


class LoadError(Exception):
    def __init__(self, error):
        super().__init__(f"{error.cause.decode()}: {error.remedy.decode()}")
        self.status = error.status


class Host:
    name = b"host"
    stream = None

    def allocate(self, length):
        self.buffer = c.create_string_buffer(GUARD[:1] * length, length)
        return c.addressof(self.buffer)

    def read(self, address, length):
        return c.string_at(address, length)


class Cuda:
    """A device. Its memory is filled on `stream`, and nothing waits for that but the loader."""

    def __init__(self, ordinal=0):
        self.driver, self.name = c.CDLL("libcuda.so.1"), f"cuda:{ordinal}".encode()
        self.context, self.stream = pointer(), pointer()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", c.byref(self.context), ordinal)
        self.call("cuCtxSetCurrent", self.context)
        self.call("cuStreamCreate", c.byref(self.stream), 1)

    def call(self, name, *arguments):
        result = getattr(self.driver, name)(*arguments)
        assert result == 0, f"{name} gave {result}"

    def allocate(self, length):
        address = u64()
        self.call("cuMemAlloc_v2", c.byref(address), size(length))
        self.call("cuMemsetD8Async", address, GUARD[0], size(length), self.stream)
        return address.value

    def read(self, address, length):
        self.call("cuStreamSynchronize", self.stream)
        room = c.create_string_buffer(length)
        self.call("cuMemcpyDtoH_v2", room, u64(address), size(length))
        return room.raw


class Hip(Cuda):
    """The same on HIP's first device, with the runtime in this file."""

    def __init__(self, runtime):
        self.driver, self.name, self.stream = c.CDLL(str(runtime)), b"hip:0", pointer()
        self.call("hipStreamCreateWithFlags", c.byref(self.stream), 1)

    def call(self, name, *arguments):
        counterparts = {
            "cuMemAlloc_v2": "hipMalloc",
            "cuMemsetD8Async": "hipMemsetD8Async",
            "cuStreamSynchronize": "hipStreamSynchronize",
            "cuMemcpyDtoH_v2": "hipMemcpyDtoH",
        }
        super().call(counterparts.get(name, name), *arguments)


class Checkpoint:
    def __init__(self, build, path):
        self.library, self.handle = c.CDLL(str(Path(build) / "lib" / "libassay.so")), pointer()
        self.library.assay_checkpoint_json.restype = text
        self.library.assay_checkpoint_tensor.restype = c.POINTER(Tensor)
        self.call("assay_checkpoint_open", os.fsencode(path), c.byref(self.handle))
        self.listing = json.loads(self.library.assay_checkpoint_json(self.handle))
        self.numbers = {tensor["name"]: i for i, tensor in enumerate(self.listing["tensors"])}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.library.assay_checkpoint_free(self.handle)

    def call(self, name, *arguments):
        error = Error()
        if status := getattr(self.library, name)(*arguments, c.byref(error)):
            assert status == error.status
            raise LoadError(error)

    def load(self, parts, place=None, **options):
        """Each part is a tensor's number, an offset, a size and a destination."""
        array = (Part * len(parts))(*(Part(c.sizeof(Part), *part) for part in parts))
        if place:
            options |= {"device": place.name, "stream": place.stream}
        given, report = Options(c.sizeof(Options), **options), Report(c.sizeof(Report))
        self.call(
            "assay_load", self.handle, array, size(len(parts)), c.byref(given), c.byref(report)
        )
        return report

    def check(self, tensors, place=None, ranges=None, **options):
        """Loads (name, offset, size) ranges, or all, and checks them and the bytes between them."""
        place = place or Host()
        ranges = ranges or [(name, 0, len(data)) for name, data in tensors.items()]
        expected = GUARD.join([b"", *(tensors[n][at : at + k] for n, at, k in ranges), b""])
        start = end = place.allocate(len(expected))
        parts = []
        for name, offset, length in ranges:
            parts.append((self.numbers[name], offset, length, end + len(GUARD)))
            end += len(GUARD) + length
        report = self.load(parts, place, **options)
        found = place.read(start, len(expected))
        if found != expected:
            first = next(i for i, (a, b) in enumerate(zip(found, expected, strict=True)) if a != b)
            raise AssertionError(f"{options}: byte {first} of {len(found)} is {found[first]:#x}")
        assert report.cached_bytes + report.direct_bytes == sum(k for _, _, k in ranges)
        return report


def random_ranges(tensors, source, count):
    """In no order, with gaps, overlaps and repeats."""
    names = source.choices(list(tensors), [len(t) ** 0.5 + 1 for t in tensors.values()], k=count)
    ends = [sorted(source.randint(0, len(tensors[name])) for _ in "ab") for name in names]
    return [(name, low, high - low) for name, (low, high) in zip(names, ends, strict=True)]


TUNINGS = [
    b"",
    b"threads=1,depth=1,streams=1,slot=64K",
    b"threads=7,depth=3,streams=4,slot=16K,batch=1,flights=32",
    b"threads=4,dispatcher=1,slot=128K,batch=0,flights=1",
    b"method=2,threads=5,slot=256K",
    b"method=1,pin=1,align=1,spin=0",
    b"method=1,pin=2,huge=0",
    b"threads=64,depth=8,slot=32M",
]
