"""`assay pack`, against NumPy for values and ctypes for layouts."""

import ctypes
import json
import re
import struct

import ml_dtypes
import numpy as np
import pytest
import zstandard

PTX = """.version 8.0
.target sm_90
.address_size 64
.const .align 4 .b8 weights[12];
.global .u32 counter;
.visible .entry _ZN5space4blurILi3EEEvPfif(.param .u64 a, .param .u32 b, .param .f32 c) { ret; }
.visible .entry _Z4twinf(.param .f32 a) { ret; }
.visible .entry _Z4twini(.param .u32 a) { ret; }
"""
HEAD = "module = k.ptx\nbuffer x = zeros(f32, 8, 4)\n"
BLUR = "[blur]\ngrid = 4\nblock = 32\narg x\narg i32(1)\narg f32(1)\n"


@pytest.fixture
def pack(assay, check_record, tmp_path):
    """Packs a description that lies beside k.ptx and k.cu, and gives the journal's launches."""
    (tmp_path / "k.ptx").write_text(PTX)
    (tmp_path / "k.cu").write_text("__global__ void any() {}")

    def run(text, output="capture", **encoding):
        (tmp_path / "spec").write_text(text, **encoding)
        assay("pack", tmp_path / "spec", "-o", tmp_path / output, cwd="/")
        assay("verify", output)
        check_record(json.loads((tmp_path / output / "record.json").read_text()))
        with zstandard.open(tmp_path / output / "journal.zst") as journal:
            raw = journal.read().decode("latin-1")
        starts = [found.start() for found in re.finditer('{"entry":"launch"', raw)]
        return [json.JSONDecoder().raw_decode(raw, start)[0] for start in starts]

    return run


def values(launch):
    return [bytes.fromhex(argument["value"]) for argument in launch["call"]["arguments"]]


def addresses(launch):
    return [int(region["address"], 16) for region in launch["regions"]]


def test_launches_share_what_precedes_them_and_nothing_else(pack):
    text = """module = k.ptx  # for both
        let N = 100
        buffer x = zeros(f32, 3, N)
        variable weights = f32(1, 2, 3)

        [space::blur]
        let N = size(x)
        buffer y = zeros(u8, 1073741825)
        buffer z = zeros(bf16, 1)
        grid = ceil(N, 32) + 6, shape(x, 0)
        block = 32
        shared = 65536
        cluster = 16
        cooperative = true
        arg out = y + 16
        arg count = i32(N)
        arg f32(0.1)

        [_Z4twini]
        grid = 1
        block = 1
        arg u32(N)
    """
    first, second = pack(text)
    assert first["name"] == "void space::blur<3>(float*, int, float)"
    assert first["never_ran"]
    x, y, z = addresses(first)
    assert [address % 2**25 for address in (x, y, z)] == [0, 0, 0]
    assert min(y - x, z - y - 2**30) > 2**25
    assert values(first) == [struct.pack("Q", y + 16), struct.pack("i", 300), struct.pack("f", 0.1)]
    call = first["call"]
    assert [(each.get("name"), each["type"]) for each in call["arguments"]][:2] == [
        ("out", "u8*"),
        ("count", "i32"),
    ]
    assert (call["grid"], call["block"], call["cooperative"]) == ([16, 3, 1], [32, 1, 1], True)
    assert call["launch_attributes"] == [[4, struct.pack("3I52x", 16, 1, 1).hex()]]
    assert call["function_attributes"] == [[8, 65536], [14, 1]]
    assert [each["name"] for each in second["variables"]] == ["weights"]
    assert "counter" in second["omissions"][0]
    assert (addresses(second), values(second)) == ([x], [struct.pack("I", 100)])
    assert not second["call"]["cooperative"]
    assert not second["call"].get("launch_attributes")
    windows = text.replace(" = ", "\t=\N{NO-BREAK SPACE}")
    assert pack(windows, "again", encoding="utf-16", newline="\r\n") == [first, second]


def test_structs_are_laid_out_as_c_does(pack):
    def structure(*types):
        fields = [(f"field{index}", each) for index, each in enumerate(types)]
        return type("Struct", (ctypes.Structure,), {"_fields_": fields})

    inner = structure(ctypes.c_double, ctypes.c_uint8)
    outer = structure(
        ctypes.c_int8, ctypes.c_void_p, ctypes.c_int16 * 3, inner, ctypes.c_void_p, ctypes.c_float
    )
    (launch,) = pack("""module = k.cu
        buffer x = zeros(u8, 9)
        [any]
        grid = 1
        block = 1
        arg {i8(-2), x+9, i16(1, min(2, 5), -3), {f64(0.1), u8(255)}, null, f32(-inf),}
        arg {u8(1), align(16, f32(1, 2))}
        arg u64(0xffffffffffffffff)
    """)
    truth = outer(-2, addresses(launch)[0] + 9, (1, 2, -3), (0.1, 255), None, -np.inf)
    assert values(launch) == [bytes(truth), struct.pack("B15x2f8x", 1, 1, 2), b"\xff" * 8]


def test_narrow_floats_round_as_numpy_does(pack):
    numbers = [
        0.0,
        -0.0,
        1e-9,
        -1e-9,
        0.1,
        1.0625,
        1.1875,
        1 + 2**-11,
        1 + 3 * 2**-8,
        -300.0,
        448.0,
    ]
    types = [np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]
    lines = [f"arg {np.dtype(each).name}({str(numbers)[1:-1]})\n" for each in types]
    (launch,) = pack("module = k.cu\n[any]\ngrid = 1\nblock = 1\n" + "".join(lines))
    assert values(launch) == [np.array(numbers).astype(each).tobytes() for each in types]


def test_a_packed_launch_computes_what_numpy_does(assay, tmp_path):
    """Also holds strided views and their export to NumPy, and moves away from the headers."""
    folder = tmp_path / "with space"
    (folder / "parts").mkdir(parents=True)
    (folder / "parts" / "a.h").write_text('#pragma once\n#include "b.h"\ntypedef int number;')
    (folder / "parts" / "b.h").write_text(
        '#pragma once\n#include "a.h"\ntypedef struct { char sign; long bias; } Terms;\n'
    )
    (folder / "k.cl").write_text("""#include "parts/a.h"
        /*
        #include "parts/a.h"
        */
        #include "parts/b.h"
        kernel void rescale(global const int *x, global int *y, int w, Terms t, local int *tile) {
            const number i = get_global_id(0), row = get_global_id(1);
            tile[get_local_id(0)] = x[row * w + i];
            y[row * (w + 2) + i] = t.sign * tile[get_local_id(0)] * SCALE + t.bias;
        }""")
    x = np.random.default_rng(1).integers(-999, 999, (700, 400), dtype=np.int32)
    np.save(folder / "the x.npy", np.asfortranarray(x.astype(">i4")))
    np.save(tmp_path / "truth.npy", np.asfortranarray(7 - 3 * x))
    (folder / "spec").write_text("""module = k.cl
        options = -DSCALE=3
        buffer x = "the x.npy"
        let W = shape(x, 1)
        buffer y = zeros(int32, 1024 + shape(x, 0) * (W + 2))
        [rescale]
        grid = W, shape(x, 0)
        block = 8
        arg x
        arg out = y + 4096
        arg width = i32(W)
        arg {i8(-1), i64(7)}
        arg local(8 * 4)
    """)
    assay("pack", folder / "spec", "-o", "capture", "-q")
    folder.rename(tmp_path / "gone")
    views = ["--view=y=out:i32:grid_y,width:width+2,1", "--view=t=out+4:i32:3,5:2,width+2"]
    assay("replay", "capture", *views, "--expect=y=truth.npy", "--export=out", "--runs=2")
    exported = np.load(tmp_path / "out" / "launch-0-t-reference.npy")
    assert exported.dtype == np.int32
    assert np.array_equal(exported, (7 - 3 * x)[:5, 1:7:2].T)


@pytest.mark.parametrize(("value", "is_warned_of"), [("1/4", True), ("8/4", False)])
def test_a_float_that_lost_its_fraction_is_warned_of(assay, tmp_path, value, is_warned_of):
    (tmp_path / "k.ptx").write_text(PTX)
    launch = BLUR.replace("f32(1)", f"f32({value})").replace("i32(1)", "i32(7/2)")
    (tmp_path / "spec").write_text(HEAD + launch)
    notes = json.loads(assay("pack", "spec", "-o", "capture", "--format=json").stdout)["notes"]
    assert ["'1/4' was packed as 0" in note for note in notes] == [True] * is_warned_of
    assay("verify", "capture")


MISTAKES = [
    ("", "describes no launch"),
    ("buffer x = zeros(f32, 1)", "spec:1: 'buffer' comes before any module"),
    ("modul = k.ptx", "did you mean 'module'"),
    ("module: k.ptx", "write it like 'module = "),
    ("module = absent.ptx", "absent.ptx"),
    (HEAD + "grid = 1", "spec:3: 'grid' is outside any launch"),
    (HEAD + "buffer x = zeros(u8, 1)", "'x' is given twice"),
    (HEAD + "buffer y = k.ptx", "isn't a tensor file"),
    (HEAD + "buffer y = zeros(f64, 4294967296, 4294967296)", "1 TiB"),
    (HEAD + "let N = shape(x, 2)", "has no axis 2"),
    (HEAD + "variable weight = f32(1)\n" + BLUR, "did you mean 'weights'"),
    (HEAD + "variable weights = f32(1)\n" + BLUR, "has 12 bytes, but is given 4"),
    (HEAD + BLUR + "arg x", "spec:3: blur takes 3 arguments, but the launch gives 4"),
    (HEAD + BLUR + "grid = 2", "'grid' is given twice"),
    (HEAD + BLUR + "cluster = 3", "doesn't divide the grid"),
    (HEAD + BLUR + "arg local(4)", "only OpenCL"),
    (HEAD + BLUR + "arg " + "{" * 99 + "x" + "}" * 99, "nested"),
    *[
        (HEAD + BLUR.replace(right, wrong), words)
        for right, wrong, words in [
            ("[blur]", "[blurr]", "did you mean 'blur'"),
            ("[blur]", "[twin]", "could be _Z4twinf or _Z4twini"),
            ("block = 32", "", "has no block"),
            ("block = 32", "block = 32, 33", "at most 1024 threads"),
            ("i32(1)", "i64(1)", "arg1 of blur has 4 bytes, but the launch gives 8"),
            ("f32(1)", "i32(1)", "arg2 of blur is f32, but the launch gives i32"),
            ("f32(1)", "f32(0,5)", "has 4 bytes, but the launch gives 8"),
            ("f32(1)", "f32(1e39)", "beyond the range of F32"),
            ("i32(1)", "i32(2147483648)", "beyond the range of I32"),
            ("i32(1)", "u32(-1)", "beyond the range of U32"),
            ("i32(1)", "i32(1.5)", "whole numbers"),
            ("f32(1)", "f32(1.0/3)", "write it like 0.125"),
            ("f32(1)", "f32(1e-3*2)", "work the fraction out"),
            ("i32(1)", "1", "spec:7: '1' has no type"),
            ("i32(1)", "i32(1", "closing bracket"),
            ("arg x", "arg x + 129", "byte 129 is outside 'x', which has 128"),
            ("arg x", "arg X", "did you mean 'x'"),
        ]
    ],
]


@pytest.mark.parametrize(("text", "words"), MISTAKES, ids=[words for _, words in MISTAKES])
def test_a_mistake_is_named_and_leaves_nothing(assay, tmp_path, text, words):
    (tmp_path / "k.ptx").write_text(PTX)
    (tmp_path / "spec").write_text(text)
    assert words in assay("pack", "spec", "-o", "capture", status=2).stderr
    assert not (tmp_path / "capture").exists()
