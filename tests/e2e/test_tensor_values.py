"""What elements mean and how they are judged, against NumPy and ml_dtypes."""

import math
from functools import partial

import numpy as np
import pytest
import safetensors

from tensor_files import (
    NARROW_FLOATS,
    NUMPY_DTYPES,
    bits_of,
    both_kernels,
    check_figures,
    diff,
    differing_bits,
    random_array,
    safetensors_bytes,
    widened,
)

MOST_LISTED = 4096


@pytest.fixture
def compare(assay, tmp_path):
    return partial(diff, assay, cwd=tmp_path)


@pytest.fixture
def judge(compare):
    """The entry for one pair of arrays."""

    def run(reference, candidate, *options, **keywords):
        return compare({"t": reference}, {"t": candidate}, *options, **keywords)["tensors"][0]

    return run


def every_code(name):
    dtype = np.dtype(NARROW_FLOATS[name])
    return np.arange(1 << bits_of(dtype), dtype=f"u{dtype.itemsize}").view(dtype)


@pytest.mark.parametrize("name", NARROW_FLOATS)
def test_every_code_has_the_value_that_ml_dtypes_gives(compare, name):
    codes = every_code(name)
    values = widened(codes).astype(np.float64)
    half = len(codes) // 2
    assert safetensors.deserialize(safetensors_bytes({"t": codes}))[0][1]["dtype"] == name
    for start in range(0, half, MOST_LISTED):
        chosen = range(start, min(start + MOST_LISTED, half))
        # Four elements fill whole bytes in every type.
        sides = ({str(i): codes[[i + shift] * 4] for i in chosen} for shift in (0, half))
        entries = compare(*sides)["tensors"]
        assert len(entries) == len(chosen)
        for entry in entries:
            for side, code in (
                ("reference", int(entry["name"])),
                ("candidate", int(entry["name"]) + half),
            ):
                assert repr(float(entry["first"][side])) == repr(float(values[code]))
                assert int(entry["first"][f"{side}_bits"], 16) == code
                assert entry[side]["nan_count"] == 4 * math.isnan(values[code])
                assert entry[side]["infinity_count"] == 4 * math.isinf(values[code])


@both_kernels
@pytest.mark.parametrize("name", NARROW_FLOATS)
def test_the_kernels_decode_every_code(judge, name, vectors):
    codes = every_code(name)
    check_figures(judge(codes, np.roll(codes, 3), vectors=vectors), codes, np.roll(codes, 3))
    same = judge(codes, codes, vectors=vectors, status=0)
    assert same["candidate"]["nan_count"] == np.isnan(widened(codes)).sum()
    assert same["candidate"]["infinity_count"] == np.isinf(widened(codes)).sum()

    # Only blocks that hold no first or worst element are left to the kernels, so those come first.
    finite = codes[np.isfinite(widened(codes))]
    ordered = finite[np.argsort(widened(finite), kind="stable")]
    a = np.concatenate([ordered[[0] * 512], np.resize(ordered[:-1], 4 * len(ordered))])
    b = np.concatenate([ordered[[-1] * 512], np.resize(ordered[1:], 4 * len(ordered))])
    error = abs(widened(a) - widened(b))
    for relative in 2.0 ** -np.array([0, 1, 2, 3, 7.5, 10.5]):
        entry = judge(a, b, f"--rtol={relative}", vectors=vectors)
        assert entry["failing_count"] == (error > relative * abs(widened(a))).sum()
    check_figures(entry, a, b)
    assert judge(a, b, "--ulp=1", vectors=vectors)["failing_count"] == 512
    assert judge(a, b, "--ulp=0", vectors=vectors)["failing_count"] == (error > 0).sum()


@both_kernels
@pytest.mark.parametrize("name", NUMPY_DTYPES)
def test_figures_agree_with_numpy(judge, name, vectors):
    random = np.random.default_rng(1)
    shape = (3, 301, 1400 // np.dtype(NUMPY_DTYPES[name]).itemsize)
    a, b = (random_array(random, NUMPY_DTYPES[name], shape) for _ in range(2))
    if name in ("I64", "U64"):
        a[1:] >>= 13
        b[1:] >>= 13
    b = np.where(random.random(shape) < 0.3, b, a)
    b[0, :100] = a[0, :100]
    a[2, 5] = 0
    check_figures(judge(a, b, vectors=vectors, status=1), a, b)
    error, magnitude = abs(widened(a) - widened(b)), abs(widened(a))
    beyond = (error > 0.25 + 0.5 * magnitude).ravel()
    entry = judge(a, b, "--atol=0.25", "--rtol=0.5", vectors=vectors, status=1)
    assert entry["failing_count"] == beyond.sum()
    assert tuple(entry["first_failing"]["index"]) == np.unravel_index(beyond.argmax(), shape)


@both_kernels
def test_one_bit_is_found_anywhere(compare, vectors):
    lengths = [1, 15, 16, 31, 33, 4095, 4097, 131071, 131073, 1_200_003]
    places = [(length, at) for length in lengths for at in {0, length // 2, length - 1}]
    reference = {f"{length}:{at}": np.zeros(length, np.uint8) for length, at in places}
    candidate = {name: array.copy() for name, array in reference.items()}
    for length, at in places:
        candidate[f"{length}:{at}"][at] = 1 << at % 8
    result = compare(reference, candidate, vectors=vectors)
    assert result["failing_tensor_count"] == len(places)
    for entry in result["tensors"]:
        assert entry["differing_count"] == 1
        assert entry["first"]["index"] == [int(entry["name"].split(":")[1])]


@both_kernels
@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_64_bit_integers_are_exact(judge, dtype, vectors):
    a = np.resize(np.array([np.iinfo(dtype).max - 2, np.iinfo(dtype).min, 2**53], dtype), 3000)
    b = a + dtype(2)
    entry = judge(a, b, "--atol=1", vectors=vectors)
    assert (entry["failing_count"], entry["max_absolute_error"]) == (3000, 2)
    assert entry["first"]["candidate"] == str(np.iinfo(dtype).max)
    assert judge(a, b, "--atol=2", vectors=vectors)["passed"]
    assert judge(a, b, "--ulp=2", vectors=vectors)["passed"]
    assert not judge(a[:1], a[1:2], "--ulp=3", vectors=vectors)["passed"]


@both_kernels
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int8, np.int32])
def test_ulp_counts_representable_values(judge, dtype, vectors):
    random = np.random.default_rng(2)
    is_float = np.dtype(dtype).kind == "f"
    a = random_array(random, dtype, 5000) if is_float else random.integers(-9, 9, 5000, dtype)
    if is_float and dtype != np.float64:
        a[::7] = -2 * np.finfo(dtype).smallest_subnormal  # the steps then cross zero
    steps = random.integers(0, 6, a.size)
    b = a
    for step in range(5):
        b = np.where(steps > step, np.nextafter(b, dtype(np.inf)) if is_float else b + 1, b)
    for most in range(6):
        assert (
            judge(a, b, f"--ulp={most}", vectors=vectors)["failing_count"] == (steps > most).sum()
        )
    either = judge(a, b, "--ulp=1", "--atol=2", vectors=vectors)
    assert either["failing_count"] == ((steps > 1) & (abs(widened(a) - widened(b)) > 2)).sum()


@both_kernels
@pytest.mark.parametrize("name", ["F8_E4M3", "F8_E5M2FNUZ", "F16", "BF16", "F32", "F64", "C64"])
def test_a_nan_passes_no_tolerance(judge, name, vectors):
    good = np.ones(5000, (NARROW_FLOATS | NUMPY_DTYPES)[name])
    near, bad = good.copy(), good.copy()
    near[0] = bad[0] = 2
    bad[4321] = np.nan
    for loose in "--atol=1e308", "--rtol=1e308", f"--ulp={2**63 - 1}", "--psnr=0":
        assert judge(good, near, loose, vectors=vectors)["result"] == "within_tolerance"
        for pair in (good, bad), (bad, good):
            entry = judge(*pair, loose, vectors=vectors, status=1)
            assert entry["first_failing"]["index"] == entry["worst"]["index"] == [4321]


def test_special_values_pass_only_with_equal_bits(judge):
    def floats(*codes):
        return np.array(codes, np.uint32).view(np.float32)

    nan, other_nan, infinity, largest, minus = (
        0x7FC00000,
        0x7FC00001,
        0x7F800000,
        0x7F7FFFFF,
        1 << 31,
    )
    shared = judge(floats(nan, infinity, 0), floats(nan, infinity, 1), "--ulp=1", status=0)
    assert shared["candidate"] == {
        "dtype": "F32",
        "shape": [3],
        "nan_count": 1,
        "infinity_count": 1,
    }
    for a, b in (nan, other_nan), (infinity, infinity | minus), (infinity, largest):
        entry = judge(floats(a), floats(b), "--ulp=9", "--rtol=9", status=1)
        assert entry["max_absolute_error"] is None
    assert judge(floats(0), floats(minus), status=1)["max_absolute_error"] == 0
    judge(floats(0), floats(minus), "--atol=0", status=0)


def test_psnr_is_a_demand_on_the_whole_tensor(judge):
    a = np.full(10_000, 100, np.float32)
    b = a + np.resize(np.float32([1, -1]), a.size)
    assert judge(a, b, "--psnr=39.9", status=0)["psnr_db"] == pytest.approx(40)
    judge(a, b, "--psnr=40.1", status=1)
    judge(a, b, "--psnr=40.1", "--atol=1", status=1)
    judge(a, b, "--psnr=39.9", "--atol=0.5", status=1)
    assert judge(a, a, "--psnr=999", status=0)["psnr_db"] is None
    silent = judge(0 * a, b, "--psnr=0", status=1)
    assert silent["psnr_db"] is silent["max_relative_error"] is None


@both_kernels
@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_extreme_doubles_neither_overflow_nor_vanish(judge, scale, vectors):
    a, b = np.random.default_rng(3).normal(size=(2, 5000)) * scale
    assert differing_bits(a, b).all()
    check_figures(judge(a, b, vectors=vectors), a, b)


def test_an_error_beyond_a_double_is_null_and_fails(judge):
    entry = judge(np.array([1.5e308]), np.array([-1.5e308]), "--rtol=1.5", status=1)
    assert (entry["max_absolute_error"], entry["max_relative_error"]) == (None, 2)
