"""Tensor files as they really come, written by NumPy and safetensors."""

import json
import os
import subprocess
import sys
import time
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from tensor_files import (
    NUMPY_DTYPES,
    check_figures,
    diff,
    npy_bytes,
    random_array,
    raw_npy,
    raw_safetensors,
    safetensors_bytes,
    zip_bytes,
)


def inspect(assay, path):
    return json.loads(assay("inspect", path, "--format=json").stdout)


def awkward(array):
    """Big-endian, and in Fortran order."""
    return array.astype(array.dtype.newbyteorder(">"), order="F")


@pytest.fixture
def model():
    random = np.random.default_rng(4)
    tensors = {name: random_array(random, kind, (5, 3, 7)) for name, kind in NUMPY_DTYPES.items()}
    del tensors["C128"]
    odd = {"scalar": np.array(2.5), "empty": np.zeros((3, 0), "f4"), 'é/"\\😀': np.ones(3, "u1")}
    return tensors | odd


def test_every_container_holds_the_same_tensors(assay, tmp_path, model, monkeypatch):
    safetensors.numpy.save_file(model, tmp_path / "padded", metadata={"format": "pt"})
    (tmp_path / "unaligned").write_bytes(safetensors_bytes(dict(reversed(model.items()))))
    np.savez(tmp_path / "stored", **model)
    np.savez_compressed(tmp_path / "deflated", **{k: awkward(v) for k, v in model.items()})
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 16)
    np.savez(tmp_path / "zip64", **model)
    assert b"PK\6\6" in (tmp_path / "zip64.npz").read_bytes()

    assert inspect(assay, "padded")["metadata"] == {"format": "pt"}
    for name in "padded", "unaligned", "stored.npz", "deflated.npz", "zip64.npz":
        assert diff(assay, "padded", name, status=0)["equal_tensor_count"] == len(model)
        listed = {tensor["name"]: tensor for tensor in inspect(assay, name)["tensors"]}
        assert listed.keys() == model.keys()
        content = (tmp_path / name).read_bytes()
        for key, tensor in listed.items():
            assert tuple(tensor["shape"]) == model[key].shape
            assert tensor["dtype"] == key or key not in NUMPY_DTYPES
            if name != "deflated.npz":
                data = content[tensor["offset_bytes"] :][: tensor["size_bytes"]]
                assert data == model[key].tobytes()


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [
        ("f4", (1100, 1031)),
        ("f2", (2, 700_001)),
        ("i8", (300_001, 2)),
        ("u1", (37, 1, 41, 43, 47)),
        ("c16", (3, 70, 5, 90)),
        ("f8", (2,) * 18),
    ],
)
def test_layout_changes_no_figure(assay, tmp_path, dtype, shape):
    random = np.random.default_rng(5)
    a = random_array(random, dtype, shape)
    b = np.where(random.random(shape) < 1e-4, random_array(random, dtype, shape), a)
    for name, array in ("a", a), ("b", b):
        np.save(tmp_path / f"{name}-c", array)
        np.save(tmp_path / f"{name}-f", awkward(array))
    diff(assay, "a-c.npy", "a-f.npy", status=0)
    diff(assay, "a-f.npy", "a-f.npy", status=0)
    for left, right in "cf", "fc", "ff":
        check_figures(diff(assay, f"a-{left}.npy", f"b-{right}.npy")["tensors"][0], a, b)


def test_large_compressed_members_in_either_order(assay, tmp_path):
    a = np.resize(np.arange(251, dtype="f8"), (1500, 1501))
    b = a.copy()
    b[[1400, 900], [3, 1200]] = [-7, 0.5]
    np.savez_compressed(tmp_path / "a", t=a)
    np.savez_compressed(tmp_path / "b", t=b)
    np.savez_compressed(tmp_path / "f", t=np.asfortranarray(b))
    for name in "b.npz", "f.npz":
        check_figures(diff(assay, "a.npz", name)["tensors"][0], a, b)
        diff(assay, "b.npz", name, status=0)
    refusal = assay("diff", "a.npz", "f.npz", env={"TMPDIR": str(tmp_path / "absent")}, status=3)
    assert "set TMPDIR" in refusal.stderr


def test_large_unaligned_tensors(assay, tmp_path):
    a = random_array(np.random.default_rng(6), "f8", (1_300_003,))
    b = a.copy()
    b[[524_287, 524_288, -1]] = [9, np.nan, 99]
    sides = [{"pad": np.zeros(length, "u1"), "t": array} for length, array in ((3, a), (4098, b))]
    check_figures(diff(assay, *sides, cwd=tmp_path)["tensors"][1], a, b)


def test_headers_from_other_writers(assay, tmp_path):
    array = np.arange(6, dtype="<i2").reshape(2, 3)
    entry = '{"shape":[2 ,3],"note":[{"a":-1.5e3},null],"data_offsets":[0,12],"dtype":"I16"}'
    files = [npy_bytes(array, version=(major, 0)) for major in (1, 2, 3)]
    files += [
        raw_npy('{"shape":(2L,3L),"fortran_order":False,"descr":"<i2"}\n', array.tobytes()),
        raw_safetensors(f' {{"__metadata__":null,\n"x":{entry}}}\n '.encode(), array.tobytes()),
    ]
    assert (safetensors.numpy.load(files[-1])["x"] == array).all()
    np.save(tmp_path / "plain", array)
    for content in files:
        (tmp_path / "other").write_bytes(content)
        diff(assay, "plain.npy", "other", status=0)


def test_files_without_tensors(assay, tmp_path):
    np.savez(tmp_path / "none")
    safetensors.numpy.save_file({}, tmp_path / "none")
    assert diff(assay, "none.npz", "none", status=0)["summary"] == "neither file holds a tensor"


def test_names_shapes_and_dtypes_are_mismatches(assay, tmp_path):
    zeros = np.zeros((2, 3), "f4")
    reference = {"a": zeros, "b": zeros, "c": zeros, "e": zeros}
    candidate = {"a": zeros.T, "b": zeros.astype("i4"), "d": zeros, "e": zeros}
    result = diff(assay, reference, candidate, "--atol=1", cwd=tmp_path, status=1)
    assert [tensor["result"] for tensor in result["tensors"]] == [
        *("shape_mismatch", "dtype_mismatch", "only_in_reference", "only_in_candidate", "equal")
    ]
    assert result["summary"] == (
        "tensor 'a' has the shape [3, 2] in place of [2, 3]; 4 of 5 tensors failed"
    )
    assert "only in candidate" in assay("diff", "reference", "candidate", status=1).stdout


def test_a_failure_is_listed_after_any_number_of_passes(assay, tmp_path):
    reference = {f"{i:05}": np.zeros(1, "u1") for i in range(5000)}
    result = diff(assay, reference, reference | {"04999": np.ones(1, "u1")}, cwd=tmp_path, status=1)
    assert result["tensors"][-1]["name"] == "04999"
    assert len(result["tensors"]) + result["unlisted_tensor_count"] == 5000


def test_the_text_names_the_element(assay, tmp_path):
    np.savez(tmp_path / "a", weight=np.float32([[1, 2], [3, 0.1]]))
    np.savez(tmp_path / "b", weight=awkward(np.float32([[1, 2], [3, 0.6]])))
    sentence = "tensor 'weight' differs in 1 of 4 elements: the first, at [1, 1] is 0.6 in place of"
    assert diff(assay, "a.npz", "b.npz")["summary"] == sentence + " 0.1 (error 0.5)"
    assert "[1, 1] is 0.6 (0x3f19999a)" in assay("diff", "a.npz", "b.npz", status=1).stdout
    assert "within tolerance" in assay("diff", "a.npz", "b.npz", "--atol", "0.6").stdout
    row = assay("inspect", "b.npz").stdout.splitlines()[-1]
    assert " ".join(row.split()) == "weight F32 [2, 2] 16 B Fortran order, big-endian"


def test_the_library_recognises_files_and_locates_tensors(build, tmp_path, model):
    def probe(*words):
        command = [build / "tests" / "bin" / "tensor-probe", *words]
        return subprocess.check_output(command, cwd=tmp_path, text=True).strip()

    safetensors.numpy.save_file(model, tmp_path / "model")
    np.savez(tmp_path / "stored", **model)
    np.savez_compressed(tmp_path / "deflated", **model)
    np.save(tmp_path / "one", model["F32"])
    for file, name in ("model", "F32"), ("stored.npz", "F32"), ("one.npy", "array"):
        assert probe(file) == "recognised"
        offset, size = map(int, probe(file, name).split())
        assert (tmp_path / file).read_bytes()[offset : offset + size] == model["F32"].tobytes()
    assert "did you mean 'scalar'?" in probe("model", "scaler")
    assert "is empty" in probe("model", "empty")
    assert "is compressed" in probe("deflated.npz", "F32")
    for content in b"", b'{"abcd":{"e":1}}', b"\1" * 8 + b"{\xff", zip_bytes([("a.txt", b"text")]):
        (tmp_path / "other.npy").write_bytes(content)
        assert probe("other.npy") == "unknown"
    assert probe("absent") == "unknown"


def sparse_npy(path, shape, fortran_order=False, dtype="<f4"):
    path.write_bytes(
        raw_npy(repr({"descr": dtype, "fortran_order": fortran_order, "shape": shape}))
    )
    os.truncate(path, path.stat().st_size + 4 * int(np.prod(shape)))


def test_memory_does_not_grow_with_the_file(build, tmp_path):
    sparse_npy(tmp_path / "c", (9000, 9000))
    sparse_npy(tmp_path / "f", (9000, 9000), fortran_order=True)
    # A child's peak starts at its parent's, so the parent must be a small one.
    script = "import resource as r, subprocess as s, sys; s.check_call(sys.argv[1:]);"
    script += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    command = [sys.executable, "-c", script, build / "bin" / "assay", "diff", "c", "f"]
    peak_kib = int(subprocess.check_output(command, cwd=tmp_path).split()[-1])
    assert peak_kib < 128 * 1024


@pytest.mark.parametrize("dtype", ["<f4", ">f4"], ids=["mapped", "read"])
def test_a_file_that_shrinks_is_an_error(build, tmp_path, dtype):
    path = tmp_path / "huge"
    sparse_npy(path, (1 << 34,), dtype=dtype)
    command = [build / "bin" / "assay", "diff", path, path]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        descriptors = Path(f"/proc/{process.pid}/fd")
        opened = 0
        while opened < 2 and process.poll() is None:
            with suppress(FileNotFoundError):
                opened = sum(link.readlink() == path for link in descriptors.iterdir())
        time.sleep(0.05)
        os.truncate(path, 4096)
        assert "shrank while it was being read" in process.communicate()[1]
    assert process.returncode == 2
