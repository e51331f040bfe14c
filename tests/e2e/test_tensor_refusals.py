"""Damaged and foreign files are refused with the cause, and never crash a reader."""

import os
import pickle
import random
import resource
import struct
import zipfile

import numpy as np
import pytest
import safetensors

from tensor_files import npy_bytes, raw_npy, raw_safetensors, safetensors_bytes, zip_bytes

ARRAY = np.arange(24, dtype="f4").reshape(4, 6)
NPY = npy_bytes(ARRAY)
DEFLATED = zip_bytes([("a.npy", NPY)], zipfile.ZIP_DEFLATED)
ENTRY = b'{"dtype":"U8","shape":[0],"data_offsets":[0,0]}'


def entry(begin, end, shape=None, dtype="U8"):
    return {"dtype": dtype, "shape": shape or [end - begin], "data_offsets": [begin, end]}


def npy_with(shape="(1,)", descr="'|u1'"):
    return raw_npy(f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}", b"\0")


def with_wrong_checksum(archive):
    checksum = archive[14:18]
    return archive.replace(checksum, bytes([checksum[0] ^ 1]) + checksum[1:])


def with_shared_member():
    """Two names in the directory for one member."""
    archive = bytearray(zip_bytes([("a.npy", NPY), ("b.npy", NPY)]))
    struct.pack_into("<I", archive, archive.rindex(b"PK\1\2") + 42, 0)
    return bytes(archive)


BAD_SAFETENSORS = [
    ("limit is 100,000,000", struct.pack("<Q", 100_000_001) + b"{}"),
    ("limit is 100,000,000", struct.pack("<Q", 2**64 - 1) + b"{}"),
    ("ends inside its header", struct.pack("<Q", 100_000_000) + b"{}"),
    ("'a' and 'b' overlap", raw_safetensors({"a": entry(0, 4), "b": entry(3, 6)}, bytes(6))),
    ("gap of 1 bytes before", raw_safetensors({"a": entry(0, 4), "b": entry(5, 6)}, bytes(6))),
    ("gap of 2 bytes before", raw_safetensors({"a": entry(2, 4)}, bytes(4))),
    ("gap of 3 bytes after", raw_safetensors({"a": entry(0, 4)}, bytes(7))),
    ("truncated", raw_safetensors({"a": entry(0, 4)}, bytes(3))),
    ("overflows", raw_safetensors({"a": entry(0, 0, [2**32, 2**32])})),
    ("overflows", raw_safetensors({"a": entry(0, 0, [2**61], "F64")})),
    ("overflows", raw_safetensors({"a": entry(0, 0, [2**64])})),
    ("needs 8 bytes", raw_safetensors({"a": entry(0, 4, [2], "F32")}, bytes(4))),
    ("needs 4 bytes", raw_safetensors({"a": entry(4, 0, [4])}, bytes(4))),
    ("whole bytes", raw_safetensors({"a": entry(0, 2, [3], "F4")}, bytes(2))),
    ("unknown dtype 'F24'", raw_safetensors({"a": entry(0, 3, [1], "F24")}, bytes(3))),
    ("isn't negative", raw_safetensors({"a": entry(0, 1, [-1])}, bytes(1))),
    ("malformed", raw_safetensors({"a": entry(0, 1, [1.0])}, bytes(1))),
    ("malformed", raw_safetensors({"a": {"dtype": "U8", "shape": [0]}})),
    ("malformed", raw_safetensors({"__metadata__": {"a": 1}})),
    ("UTF-8", raw_safetensors(b'{"\xff":' + ENTRY + b"}")),
    ("surrogates", raw_safetensors(b'{"\\ud800":' + ENTRY + b"}")),
    ("only spaces", raw_safetensors(b"{} x")),
    ("nesting", raw_safetensors(b'{"a":{"b":' + b"[" * 100_000)),
]
OTHER_BAD_FILES = [
    ("duplicate name 'a'", raw_safetensors(b'{"a":' + ENTRY + b',"\\u0061":' + ENTRY + b"}")),
    ("64 dimensions", raw_safetensors({"a": entry(0, 1, [1] * 65)}, bytes(1))),
    ("4096 bytes", raw_safetensors({"a" * 4097: entry(0, 0)})),
    ("Git LFS pointer", b"version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 9\n"),
    ("only 0 bytes", b""),
    ("isn't a tensor file", b'{"abcd":{"e":1}}'),
    ("pickled", pickle.dumps({"a": 1})),
    ("pickled", npy_bytes(np.array([{}]))),
    ("pickled", zip_bytes([("a.npy", npy_bytes(np.array([{}])))])),
    ("pickled", zip_bytes([("archive/data.pkl", b"x")])),
    ("has 95 of its 96 bytes", NPY[:-1]),
    ("ends inside its header", NPY[:40]),
    ("after its array", NPY + NPY),
    ("unknown .npy version", NPY[:6] + b"\4" + NPY[7:]),
    ("claims a header", b"\x93NUMPY\2\0" + struct.pack("<I", 100_000_001) + bytes(64)),
    ("overflows", npy_with(shape=(2**40, 2**40))),
    ("malformed", npy_with(shape=(-1,))),
    ("malformed", npy_with(shape=(1,) * 65)),
    ("structured", npy_bytes(np.zeros(1, "i4,f4"))),
    ("save it as .safetensors", npy_with(descr="'<V2'")),
    *(("unsupported dtype", npy_bytes(np.zeros(1, code))) for code in ("U3", "S2", "M8[s]", "g")),
    ("zip directory", DEFLATED[:-9]),
    ("isn't a .npy file", zip_bytes([("a.txt", b"x")])),
    ("isn't a NumPy array", zip_bytes([("a.npy", bytes(64))])),
    ("truncated", zip_bytes([("a.npy", NPY[:-4])], zipfile.ZIP_DEFLATED)),
    ("other than deflate", zip_bytes([("a.npy", NPY)], zipfile.ZIP_BZIP2)),
    ("duplicate name", zip_bytes([("a.npy", NPY), ("b.npy", NPY)]).replace(b"b.npy", b"a.npy")),
    ("overlap", with_shared_member()),
]


@pytest.mark.parametrize("case", BAD_SAFETENSORS + OTHER_BAD_FILES, ids=lambda case: case[0])
def test_a_bad_file_is_refused_with_its_cause(assay, tmp_path, case):
    cause, content = case
    (tmp_path / "bad").write_bytes(content)
    (tmp_path / "good").write_bytes(NPY)
    for words in ["inspect", "bad"], ["diff", "good", "bad"], ["diff", "bad", "good"]:
        result = assay(*words, status=2)
        assert cause in result.stderr
        assert result.stderr.startswith("assay: bad")
        assert len(result.stderr.splitlines()) == 2, "a cause and a remedy"
        assert not result.stdout


def test_safetensors_refuses_the_same_files():
    for _, content in BAD_SAFETENSORS:
        with pytest.raises(safetensors.SafetensorError):
            safetensors.deserialize(content)


def test_a_compressed_member_is_held_to_its_checksum(assay, tmp_path):
    (tmp_path / "bad").write_bytes(with_wrong_checksum(DEFLATED))
    for other in ARRAY, ARRAY + 1, np.asfortranarray(ARRAY):
        np.save(tmp_path / "other", other)
        assert "fails its checksum" in assay("diff", "other.npy", "bad", status=2).stderr


def test_only_regular_files_are_read(assay, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name in "pipe", ".":
        assert "not a regular file" in assay("inspect", name, status=2).stderr
    assert "can't open" in assay("diff", "absent", "absent", status=2).stderr


def test_huge_headers_take_bounded_memory(assay, tmp_path):
    def limit_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (128 << 20, 128 << 20))

    notes = b'{"__metadata__":{"a":"' + b"x" * 30_000_000 + b'"}}'
    (tmp_path / "notes").write_bytes(raw_safetensors(notes))
    assert "too large to list" in assay("inspect", "notes", preexec_fn=limit_memory).stdout
    many = b",".join(b'"%d":%b' % (i, ENTRY) for i in range(700_000))
    (tmp_path / "many").write_bytes(raw_safetensors(b"{" + many + b"}"))
    assert "too many tensors" in assay("inspect", "many", status=2, preexec_fn=limit_memory).stderr


def mutate(generator, content):
    content = bytearray(content)
    tokens = [b"\xff" * 4, b"\0", b"9" * 20, b"-", b'"', b"\\u", b"[", b"(", b",", b"0", b"1", b">"]
    for _ in range(generator.randint(1, 3)):
        at = generator.randrange(len(content))
        token = generator.choice(tokens)
        kind = generator.random()
        if kind < 0.45:
            content[at] ^= 1 << generator.randrange(8)
        elif kind < 0.9:
            content[at : at + len(token)] = token
        elif kind < 0.95:
            content[at:at] = token
        else:
            del content[at + 1 :]
    return bytes(content)


MEMBERS = [("a.npy", npy_bytes(np.asfortranarray(ARRAY[:2, :2]))), ("b.npy", npy_with())]
SEEDS = {
    "safetensors": safetensors_bytes({"a": ARRAY[0, :2], "é": np.ones((2, 1), "u1")}),
    "npy": raw_npy("{'descr':'>i2','fortran_order':True,'shape':(2,3)}", bytes(range(12))),
    "stored": zip_bytes(MEMBERS),
    "deflated": zip_bytes(MEMBERS, zipfile.ZIP_DEFLATED),
}


@pytest.mark.parametrize("kind", SEEDS)
def test_mutated_files_get_a_verdict(assay, tmp_path, kind):
    """$ASSAY_MUTATIONS makes it longer, for a build with sanitizers."""
    generator = random.Random(kind)
    (tmp_path / "seed").write_bytes(SEEDS[kind])
    statuses = set()
    for _ in range(int(os.environ.get("ASSAY_MUTATIONS", "250"))):
        content = mutate(generator, SEEDS[kind])
        (tmp_path / "mutant").write_bytes(content)
        result = assay("diff", "seed", "mutant", status=None)
        statuses.add(result.returncode)
        assert result.returncode in (0, 1, 2), content
        assert result.stderr.startswith("assay: ") if result.returncode == 2 else not result.stderr
        if kind == "safetensors" and result.returncode != 2:
            same = dict(safetensors.deserialize(content)) == dict(
                safetensors.deserialize(SEEDS[kind])
            )
            assert same == (result.returncode == 0), content
    assert statuses > {2}, "some mutants must get past the parsers"
