"""AMD code objects, against the compiler's assembly, C's layouts and clang-offload-bundler."""

import json
import re
import shutil
import struct
import subprocess
import zlib
from pathlib import Path

import pytest
import zstandard

EXAMPLE = Path(__file__).parents[2] / "examples" / "attention"
SOURCE = """
#define __constant__ __attribute__((constant))
#define __managed__ __attribute__((managed))
struct Layer { float *data; int width; double scale; };
struct Large { char bytes[3000]; };
__device__ int counter;
__device__ float table[5] = {1, 2, 3, 4, 5};
__device__ float *pointer = table;
__constant__ int weights[7] = {1};
__managed__ int managed[3];

extern "C" __global__ __attribute__((amdgpu_flat_work_group_size(1, 256)))
void plain(float *out, char c, short s, Layer layer, int n) {
    __shared__ float tile[100];
    tile[threadIdx.x] = *pointer + weights[n] + __builtin_amdgcn_workgroup_size_x();
    __syncthreads();
    *out = tile[n] + counter++ + c + s + layer.width + managed[n];
}

namespace space {
template <int N> __global__ void large(int n, Large large, float *out) {
    volatile int stack[200];
    stack[n] = large.bytes[7];
    *out = stack[n + N];
}
template __global__ void large<3>(int, Large, float *);
}

__global__ void none() {}
"""
VALUE, BUFFER = "by_value", "global_buffer"
ARGUMENTS = {
    "plain": [(0, 8, BUFFER), (8, 1, VALUE), (10, 2, VALUE), (16, 24, VALUE), (40, 4, VALUE)],
    "void space::large<3>(int, Large, float*)": [
        (0, 4, VALUE),
        (4, 3000, VALUE),
        (3008, 8, BUFFER),
    ],
    "none()": [],
}
VARIABLES = {
    "counter": (4, False),
    "table": (20, False),
    "pointer": (8, True),
    "weights": (28, False),
    "managed": (12, False),
}
KEYS = {
    "registers": "vgpr_count",
    "scalar_registers": "sgpr_count",
    "accumulator_registers": "agpr_count",
    "stack_bytes": "private_segment_fixed_size",
    "static_shared_bytes": "group_segment_fixed_size",
    "wavefront_size": "wavefront_size",
    "max_block_threads": "max_flat_workgroup_size",
    "argument_bytes": "kernarg_segment_size",
}
TARGETS = ["gfx1201", "gfx942:sramecc+:xnack-"]
LAUNCH = """module = k.hsaco
buffer x = zeros(f32, 8)
variable weights = zeros(i32, 7)
[plain]
grid = 2
block = 256
shared = 64
arg x
arg i8(1)
arg i16(1)
arg {x, i32(1), f64(1)}
arg i32(1)
"""


class Tools:
    """The clang that the build found, at work in one folder."""

    def __init__(self, clang, folder):
        self.clang, self.folder = clang, folder
        (folder / "k.hip").write_text(SOURCE)

    def run(self, *words):
        return subprocess.check_output(list(map(str, words)), cwd=self.folder, text=True)

    def compile(self, target, *options, source="k.hip", clang=None):
        """Gives the path of a code object, or of what the options ask for."""
        path = self.folder / re.sub(r"\W", "_", f"{Path(source).name} {target} {options}")
        if not path.exists():
            self.run(
                *(clang or self.clang, "-B", self.clang.resolve().parent, "-xhip", "-O3", "-w"),
                *("--cuda-device-only", "--no-gpu-bundle-output", "-nogpulib", "-nogpuinc"),
                *("-include", EXAMPLE / "amd.h", f"--offload-arch={target}", *options),
                *(source, "-o", path),
            )
        return path

    def bundle(self, *options, codes=None):
        bundler = self.clang.resolve().with_name("clang-offload-bundler")
        if not bundler.exists():
            pytest.skip(f"there is no {bundler}")
        codes = codes or {target: self.compile(target) for target in TARGETS}
        names = ",".join(f"hipv4-amdgcn-amd-amdhsa--{target}" for target in codes)
        self.run(
            *(bundler, "-type=o", f"-targets=host-x86_64-unknown-linux-gnu,{names}", *options),
            *(f"-input={path}" for path in ["/dev/null", *codes.values()]),
            "-output=bundle",
        )
        return (self.folder / "bundle").read_bytes()


@pytest.fixture(scope="module")
def tools(build, tmp_path_factory):
    cache = build / "CMakeCache.txt"
    found = cache.exists() and re.search(r"^AMD_CLANG:\w+=(.+)", cache.read_text(), re.MULTILINE)
    if not found:
        pytest.skip("the build found no clang for AMD GPUs: run scripts/setup amd")
    return Tools(Path(found[1]), tmp_path_factory.mktemp("amd"))


@pytest.fixture
def inspect(assay, tmp_path):
    """Gives the images in these bytes, or the error."""

    def run(contents, status=0):
        (tmp_path / "k.hsaco").write_bytes(contents)
        result = assay("inspect", "--format=json", "k.hsaco", status=status)
        return result.stderr if status else json.loads(result.stdout)["images"]

    return run


def arguments_of(kernel, key="arguments"):
    return [(each["offset_bytes"], each["size_bytes"], each["kind"]) for each in kernel[key]]


def check_against_assembly(image, assembly):
    """The compiler writes the metadata there as YAML, with a kernel's own keys least indented."""
    metadata = assembly.read_text().split("amdhsa.kernels:")[1].split("\namdhsa.")[0]
    kernels = {kernel["symbol"]: kernel for kernel in image["kernels"]}
    for text in metadata.split("\n  - ")[1:]:
        facts = dict(re.findall(r"^    \.(\w+): +(\S+)", f"    {text}", re.MULTILINE))
        kernel = kernels.pop(facts["name"])
        assert {key: kernel.get(key) for key in KEYS} == {
            key: int(facts[theirs]) if theirs in facts else None for key, theirs in KEYS.items()
        }
        arguments = re.findall(r"offset: +(\d+).*?size: +(\d+).*?kind: +(\w+)", text, re.DOTALL)
        assert arguments_of(kernel) + arguments_of(kernel, "hidden_arguments") == [
            (int(offset), int(size), kind) for offset, size, kind in arguments
        ]
    assert not kernels


def check_against_source(image):
    assert {each["name"]: arguments_of(each) for each in image["kernels"]} == ARGUMENTS
    variables = {each["name"]: each for each in image["variables"]}
    assert {
        name: (each["size_bytes"], each["holds_address"]) for name, each in variables.items()
    } == VARIABLES
    assert [variables[name]["space"] for name in ("counter", "managed")] == ["global", "managed"]


def recompress(plain, version, method):
    """The headers of LLVM's OffloadBundler.cpp, for forms that one bundler can't all write."""
    stream = (zlib.compress, zstandard.compress)[method](plain)
    sizes = {
        1: struct.pack("<I", len(plain)),
        2: struct.pack("<II", 24 + len(stream), len(plain)),
        3: struct.pack("<QQ", 32 + len(stream), len(plain)),
    }
    return b"CCOB" + struct.pack("<HH", version, method) + sizes[version] + bytes(8) + stream


@pytest.mark.parametrize(
    ("target", "version"),
    [("gfx1201", 5), ("gfx942:sramecc+:xnack-", 4), ("gfx1151", 6), ("gfx11-generic", 6)],
)
def test_a_code_object_holds_what_the_compiler_says(tools, inspect, target, version):
    options = [f"-mcode-object-version={version}", "-mllvm", "--amdgpu-force-generic-version=1"]
    options = options if "generic" in target else options[:1]
    (image,) = inspect(tools.compile(target, *options).read_bytes())
    assert (image["architecture"], image["code_object_version"]) == (target, version)
    check_against_source(image)
    check_against_assembly(image, tools.compile(target, *options, "-S"))


def test_version_3_is_read_and_version_2_is_refused(tools, inspect):
    clang = shutil.which("clang-14") or pytest.skip("there is no clang-14, which still writes them")
    target, option = "gfx906:sramecc-:xnack+", "-mcode-object-version=3"
    (image,) = inspect(tools.compile(target, option, clang=clang).read_bytes())
    assert (image["architecture"], image["code_object_version"]) == (target, 3)
    check_against_source(image)
    check_against_assembly(image, tools.compile(target, option, "-S", clang=clang))
    old = tools.compile("gfx803", "-mcode-object-version=2", clang=clang)
    assert "code object of version 2" in inspect(old.read_bytes(), status=2)


@pytest.mark.parametrize(("name", "lds_bytes"), [("baseline", 0), ("tuned", 2 * 128 * 80)])
def test_the_attention_example_builds_for_an_amd_gpu(tools, build, inspect, name, lds_bytes):
    (image,) = inspect((build / "examples" / "attention" / f"{name}.hsaco").read_bytes())
    (kernel,) = image["kernels"]
    assert (kernel["name"], arguments_of(kernel)) == ("window_attention", [(0, 40, VALUE)])
    assert kernel["static_shared_bytes"] == lds_bytes
    options = "--gpu-max-threads-per-block=128", "-S"
    assembly = tools.compile(image["architecture"], *options, source=EXAMPLE / f"{name}.cu")
    check_against_assembly(image, assembly)


def test_a_stack_without_bound_has_no_size(tools, inspect):
    (tools.folder / "walk.hip").write_text("""
        __device__ int walk(int *p, int n) { return n ? p[walk(p, p[n])] : 0; }
        __global__ void k(int *cells) { *cells = walk(cells, 9); }""")
    (image,) = inspect(tools.compile("gfx1201", source="walk.hip").read_bytes())
    assert image["kernels"][0]["stack_bytes"] is None


def test_names_and_a_required_block(tools, inspect, assay, tmp_path):
    (tools.folder / "k.cl").write_text("""
        __attribute__((reqd_work_group_size(8, 4, 2)))
        kernel void k(global int *cells, int depth) { *cells = depth; }""")
    options = "--target=amdgcn-amd-amdhsa -mcpu=gfx1201 -nogpulib -cl-kernel-arg-info -Wl,-s"
    tools.run(tools.clang, *options.split(), "k.cl", "-o", "cl")
    (kernel,) = inspect((tools.folder / "cl").read_bytes())[0]["kernels"]
    assert [each["name"] for each in kernel["arguments"]] == ["cells", "depth"]
    assert kernel["required_block"] == [8, 4, 2]
    assert "exactly 8 x 4 x 2" in assay("inspect", "k.hsaco").stdout
    launch = "module = k.hsaco\n[k]\ngrid = 1\nblock = 64\narg u64(0)\narg i32(1)\n"
    (tmp_path / "spec").write_text(launch)
    assert "blocks of 8, 4, 2" in assay("pack", "spec", "-o", "capture", status=2).stderr


def test_every_form_of_bundle_lists_its_code_objects(tools, inspect):
    alone = [inspect(tools.compile(target).read_bytes())[0] for target in TARGETS]
    assert [image["architecture"] for image in alone] == TARGETS
    plain, compressed = tools.bundle("-bundle-align=4096"), tools.bundle("-compress")
    assert compressed.startswith(b"CCOB")
    others = [recompress(plain, version, method) for version in (1, 2, 3) for method in (0, 1)]
    forms = [plain, compressed, *others]
    for form in forms:
        assert inspect(form) == alone
    assert inspect(bytes(100).join(forms) + plain + bytes(1)) == [
        {**image, "bundle": bundle} for bundle in range(len(forms) + 1) for image in alone
    ]


def test_an_entry_that_is_no_code_object_is_named(tools, inspect):
    codes = {
        "gfx1201": tools.compile("gfx1201"),
        "gfx90a": tools.compile("gfx90a", "-fgpu-rdc", "-c"),
    }
    read, unread = inspect(tools.bundle(codes=codes))
    check_against_source(read)
    assert unread["architecture"] == "gfx90a"
    assert "bitcode" in unread["unread"]


def test_what_cannot_be_read_is_refused_with_the_reason(tools, inspect):
    code, plain = tools.compile("gfx1201").read_bytes(), tools.bundle()
    packed = recompress(plain, 3, 1)
    entry = struct.pack("<QQQ", 32 + 3 * 24, len(code), 0)
    cases = [
        (tools.compile("gfx90a", "-fgpu-rdc", "-c").read_bytes(), "bitcode, not yet linked"),
        (code[:-1], "is truncated"),
        (plain[:-1], "is truncated"),
        (packed[:-1], "is truncated"),
        (plain + plain[:-1], "bundle 1 is truncated"),
        (b"not code", "doesn't start as"),
        (code[:8] + b"\5" + code[9:], "version after 6"),
        (code.replace(b"\xa5.size", b"\xa5.sise"), "metadata is malformed"),
        (packed[:6] + b"\7" + packed[7:], "version 3, method 7"),
        (packed[:4] + b"\4" + packed[5:], "version 4, method 1"),
        (packed[:16] + struct.pack("<Q", 1 << 40) + packed[24:], "more than 1024 MiB"),
        (packed[:32] + bytes(4) + packed[36:], "can't be decompressed"),
        (recompress(packed, 3, 1), "isn't one"),
        (plain[:24] + bytes(8), "no code for a device"),
        (plain[:24] + struct.pack("<Q", 3) + 3 * entry + code, "overlap"),
    ]
    for contents, reason in cases:
        assert reason in inspect(contents, status=2)


def test_a_small_file_cannot_describe_a_huge_listing(tools, inspect):
    code = bytearray(tools.compile("gfx1201").read_bytes())
    count = 2_000_000
    metadata = (
        b"\x81\xaeamdhsa.kernels\xdd" + struct.pack(">I", count) + b"\x81\xa5.name\xa1k" * count
    )
    note = struct.pack("<III8s", 7, len(metadata), 32, b"AMDGPU") + metadata
    first_section = struct.unpack_from("<Q", code, 40)[0] + 64
    struct.pack_into("<QQ", code, first_section + 24, len(code), len(note))
    (tools.folder / "many").write_bytes(code + note)
    packed = recompress(tools.bundle(codes={"gfx1201": "many"}), 3, 1)
    assert len(packed) < 20_000
    assert "more than 256 MiB" in inspect(packed, status=2)


def test_damaged_code_is_read_within_bounds(tools, build):
    """The unit test damages each file in many ways, under the sanitisers."""
    (tools.folder / "plain").write_bytes(tools.bundle())
    (tools.folder / "compressed").write_bytes(tools.bundle("-compress"))
    tools.run(build / "tests/bin/test_module", tools.compile("gfx1201"), "plain", "compressed")


def test_pack_holds_a_launch_to_the_code_object(tools, assay, tmp_path):
    (tmp_path / "k.hsaco").write_bytes(tools.bundle("-compress"))
    (tmp_path / "k.cu").write_text("__global__ void plain() {}")
    for old, new, reason in [
        ("i16(1)", "i32(1)", "arg2 of plain has 2 bytes"),
        ("arg i8(1)\n", "", "takes 5 arguments"),
        ("256", "257", "at most 256 threads"),
        ("i32, 7", "i32, 6", "has 28 bytes"),
        ("shared = 64", "cluster = 2", "no clusters"),
        ("[plain]", "[plain]\nmodule = k.cu", "for HIP and another for CUDA"),
    ]:
        (tmp_path / "spec").write_text(LAUNCH.replace(old, new))
        assert reason in assay("pack", "spec", "-o", "capture", status=2).stderr
    (tmp_path / "spec").write_text(LAUNCH)
    assay("pack", "spec", "-o", "capture")
    assay("verify", "capture")
    with zstandard.open(tmp_path / "capture" / "journal.zst") as journal:
        assert b'"hsaco"' in journal.read()
