"""What the tensor tests share: writers of files, and NumPy's account of a comparison."""

import io
import json
import struct
import zipfile

import ml_dtypes
import numpy as np
import pytest

NUMPY_DTYPES = {
    "BOOL": np.bool_,
    **{f"U{bits}": np.dtype(f"uint{bits}").type for bits in (8, 16, 32, 64)},
    **{f"I{bits}": np.dtype(f"int{bits}").type for bits in (8, 16, 32, 64)},
    **{f"F{bits}": np.dtype(f"float{bits}").type for bits in (16, 32, 64)},
    "C64": np.complex64,
    "C128": np.complex128,
}
NARROW_FLOATS = {
    "F4": ml_dtypes.float4_e2m1fn,
    "F6_E2M3": ml_dtypes.float6_e2m3fn,
    "F6_E3M2": ml_dtypes.float6_e3m2fn,
    "F8_E4M3": ml_dtypes.float8_e4m3fn,
    "F8_E5M2": ml_dtypes.float8_e5m2,
    "F8_E8M0": ml_dtypes.float8_e8m0fnu,
    "F8_E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "F8_E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
    "BF16": ml_dtypes.bfloat16,
    "F16": np.float16,
}
DTYPE_NAMES = {np.dtype(kind): name for name, kind in (NUMPY_DTYPES | NARROW_FLOATS).items()}

both_kernels = pytest.mark.parametrize("vectors", ["best", "portable"])


def bits_of(dtype):
    name = DTYPE_NAMES[np.dtype(dtype)]
    return int(name[1]) if name.startswith(("F4", "F6_")) else 8 * np.dtype(dtype).itemsize


def packed(array):
    bits = bits_of(array.dtype)
    if bits >= 8:
        return array.tobytes()
    spread = np.unpackbits(array.view(np.uint8).reshape(-1, 1), axis=1, bitorder="little")
    return np.packbits(spread[:, :bits], bitorder="little").tobytes()


def raw_safetensors(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def safetensors_bytes(tensors):
    """Unlike the package, this writes every dtype, and doesn't pad or sort."""
    header, data = {}, bytearray()
    for name, array in tensors.items():
        offsets = [len(data), len(data) + len(packed(array))]
        data += packed(array)
        header[name] = {"data_offsets": offsets, "shape": array.shape}
        header[name]["dtype"] = DTYPE_NAMES[array.dtype]
    return raw_safetensors(header, bytes(data))


def npy_bytes(array, **keywords):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, **keywords)
    return stream.getvalue()


def raw_npy(header, data=b""):
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode() + data


def zip_bytes(members, method=zipfile.ZIP_STORED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", method) as archive:
        for name, content in members:
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return stream.getvalue()


def random_array(random, dtype, shape):
    if np.dtype(dtype).kind == "b":
        return random.random(shape) < 0.5
    if np.dtype(dtype).kind in "iu":
        return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)
    values = random.normal(size=shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * random.normal(size=shape)
    return np.asarray(values).astype(dtype)


def diff(assay, reference, candidate, *options, vectors="best", **keywords):
    """Compares two files, or two dictionaries of arrays, and checks what holds of any result."""
    paths = []
    for name, side in (("reference", reference), ("candidate", candidate)):
        paths.append(side)
        if isinstance(side, dict):
            paths[-1] = keywords["cwd"] / name
            paths[-1].write_bytes(safetensors_bytes(side))
    keywords.setdefault("status", None)
    environment = {"ASSAY_VECTORS": vectors}
    run = assay("diff", *paths, *options, "--format=json", env=environment, **keywords)
    assert run.returncode in (0, 1), run.stderr
    result = json.loads(run.stdout)
    assert result["passed"] == (run.returncode == 0)
    assert result["passed"] == all(tensor["passed"] for tensor in result["tensors"])
    assert vectors in ("best", result["vector_instructions"])
    assert set(result["unavailable"]) == {
        f"tensors[{tensor['name']}].{key}"
        for tensor in result["tensors"]
        for key, value in tensor.items()
        if value is None
    }
    return result


def widened(array):
    """In a type that holds every value exactly."""
    if array.dtype.kind in "iub":
        return array.astype(np.longdouble)
    with np.errstate(invalid="ignore"):
        if array.dtype.kind == "c":
            return array.astype(np.clongdouble)
        return array.astype(np.float64).astype(np.longdouble)


def differing_bits(a, b):
    left, right = (np.frombuffer(side.tobytes(), np.uint8).reshape(a.size, -1) for side in (a, b))
    return (left != right).any(axis=1)


def check_figures(entry, reference, candidate):
    """Holds a differing tensor's figures to NumPy's."""
    differs = differing_bits(reference, candidate)
    a, b = widened(reference).ravel(), widened(candidate).ravel()
    finite = np.isfinite(a) & np.isfinite(b)
    error = np.full(a.size, np.inf, np.longdouble)
    error[finite] = abs(a[finite] - b[finite])
    rms = np.sqrt(np.mean(error[finite] ** 2))
    peak = abs(a[finite]).max()
    scaled = finite & (a != 0)
    expected = {
        "max_absolute_error": error[finite].max(),
        "max_relative_error": (error[scaled] / abs(a[scaled])).max(),
        "rms_error": rms,
        "peak_magnitude": peak,
        "psnr_db": 20 * np.log10(peak / rms),
    }
    for key, value in expected.items():
        assert entry[key] == pytest.approx(float(value), rel=1e-12, abs=0), key
    assert entry["element_count"] == a.size
    assert entry["differing_count"] == differs.sum()
    assert entry["not_finite_mismatch_count"] == (differs & ~finite).sum()
    assert entry["zero_reference_error_count"] == (finite & (a == 0) & (error > 0)).sum()
    for key, position in (
        ("first", differs.argmax()),
        ("worst", np.where(differs, error, -1).argmax()),
    ):
        assert tuple(entry[key]["index"]) == np.unravel_index(position, reference.shape), key
    for side, values in ("reference", a), ("candidate", b):
        assert entry[side]["nan_count"] == np.isnan(values).sum()
        assert entry[side]["infinity_count"] == (np.isinf(values) & ~np.isnan(values)).sum()
