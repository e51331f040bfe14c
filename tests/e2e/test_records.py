"""`assay report` and `assay verify` on good, damaged, edited and foreign records."""

import hashlib
import json
import shutil

import pytest
import zstandard

from support import overlong_lines, read_record, unwrapped

STREAMS = ["events.zst", "kernels.zst", "memory.zst", "samples.zst"]


@pytest.fixture(scope="module")
def originals():
    return []


@pytest.fixture
def record(measure, originals, tmp_path):
    """A copy of one good record, for the test to spoil."""
    if not originals:
        steps = "open repeat 7 [ begin step launch quick count items 2 end ] finish digest out x"
        originals.append(measure(steps, "--kernels", "--label", "owner=me").path)
    return shutil.copytree(originals[0], tmp_path / "a copy")


def edit(path, **changes):
    (path / "record.json").write_text(json.dumps(read_record(path) | changes))


def canonical(value):
    """JSON as the record's own hash takes it: sorted, compact, and with reals of 15 digits."""
    if isinstance(value, dict):
        members = (f"{canonical(key)}:{canonical(value[key])}" for key in sorted(value))
        return "{" + ",".join(members) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(canonical, value)) + "]"
    if isinstance(value, float):
        digits, _, exponent = f"{value:.15g}".partition("e")
        return f"{digits}e{int(exponent)}" if exponent else digits + ".0" * ("." not in digits)
    return json.dumps(value, ensure_ascii=False)


def forge(path, **changes):
    """Edits a record, and makes its hash match again."""
    document = read_record(path) | changes
    del document["content_sha256"]
    edit(path, **document, content_sha256=hashlib.sha256(canonical(document).encode()).hexdigest())


def verdict(assay, path, status):
    return json.loads(assay("verify", "--format=json", path, status=status).stdout)


def test_an_existing_path_is_refused_before_the_program_runs(assay, record, tmp_path):
    before = {file: file.read_bytes() for file in record.iterdir()}
    (tmp_path / "empty").mkdir()
    (tmp_path / "link").symlink_to("nowhere")
    for path in [record, record / "record.json", "empty", "link"]:
        assert "exists" in assay("run", "-o", path, "--", "touch", "ran", status=2).stderr
    assert not (tmp_path / "ran").exists()
    assert {file: file.read_bytes() for file in record.iterdir()} == before


def test_unnamed_records_do_not_collide(assay, tmp_path):
    reports = [assay("run", "--", "true").stderr for _ in range(3)]
    named = {tmp_path / report.split()[-1] for report in reports}
    assert named == set((tmp_path / "assay-records").iterdir())
    assert len(named) == 3


def test_each_file_is_listed_with_its_hash(record):
    contents = {name: (record / name).read_bytes() for name in STREAMS}
    assert read_record(record)["files"] == [
        {"name": name, "bytes": len(content), "sha256": hashlib.sha256(content).hexdigest()}
        for name, content in contents.items()
    ]


def test_the_report_is_the_one_that_the_run_showed(assay, measure):
    result = measure("open begin step launch quick finish count items 1234 end", "--kernels")
    assert assay("report", result.path).stdout == result.stderr
    for words in ["passed", "1 of kernels", "1,234 in all", "step", "quick", "Diagnosis"]:
        assert words in unwrapped(result.stderr)
    assert len(result.stderr.splitlines()) <= 40


def test_json_is_the_record(assay, audit, record):
    document = read_record(record)
    for paths, expected in [([record / "record.json"], document), ([record] * 2, [document] * 2)]:
        assert json.loads(assay("report", "--format", "json", *paths).stdout) == expected
    result = audit(["true"], "--format=json")
    assert json.loads(result.stderr) == result.record


def test_the_full_report_has_the_provenance(assay, record):
    text = assay("report", "--full", record).stdout
    assert read_record(record)["provenance"]["executable"]["sha256"] in text
    assert "owner=me" in text
    assert not overlong_lines(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_reformatted_record_still_verifies(assay, record, encoding):
    text = json.dumps(read_record(record), indent="\t", sort_keys=True)
    (record / "record.json").write_text(text, encoding, newline="\r\n")
    assert verdict(assay, record, 0)["result"] == "verified"


DAMAGE = {
    "flipped": lambda data: data[:20] + bytes([data[20] ^ 1]) + data[21:],
    "cut": lambda data: data[:-5],
    "emptied": lambda data: b"",
    "extended": lambda data: data + b"\0",
}


@pytest.mark.parametrize("name", STREAMS)
@pytest.mark.parametrize("damage", [*DAMAGE, "removed"])
def test_a_damaged_stream_is_named(assay, record, name, damage):
    file = record / name
    if damage == "removed":
        file.unlink()
    else:
        file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert name in " ".join(verdict(assay, record, 1)["problems"])


def test_an_edited_label_is_caught_by_the_hash(assay, record):
    edit(record, provenance=read_record(record)["provenance"] | {"labels": {"owner": "you"}})
    assert "record.json has changed" in assay("verify", record, status=1).stdout


def test_a_forged_figure_is_caught_by_the_raw_data(assay, record):
    forge(record, launches=6)
    assert verdict(assay, record, 1)["problems"] == ["launches is 6, but the raw data gives 7"]


def test_another_versions_formula_is_not_taken_for_tampering(assay, record):
    forge(record, launches=6, analysis_version=read_record(record)["analysis_version"] + 1)
    answer = verdict(assay, record, 0)
    assert (answer["problems"], len(answer["revised"])) == ([], 1)


def test_of_several_records_the_damaged_one_is_named(assay, record, originals):
    (record / "record.json").write_text("{")
    refusal = assay("report", originals[0], record, status=2).stderr
    assert "a copy/record.json isn't valid JSON" in refusal


@pytest.mark.parametrize(("name", "start"), [("R.HTML", "<!doctype"), ("r.Json", "{")])
def test_an_ending_chooses_the_format_in_any_case(assay, record, tmp_path, name, start):
    assay("report", "-o", name, record)
    assert (tmp_path / name).read_text().lower().startswith(start)


def test_a_newer_format_or_kind_asks_for_an_update(assay, record):
    original = read_record(record)
    for change in [{"schema_version": original["schema_version"] + 1}, {"kind": "future"}]:
        forge(record, **original | change)
        for command in ["report", "verify"]:
            assert "update Assay" in assay(command, record, status=2).stderr


def test_an_unfinished_record_gives_what_its_streams_hold(assay, report, record):
    document = read_record(record)
    head = {key: document[key] for key in ["schema_version", "analysis_version", "kind"]}
    reasons = {k: v for k, v in document["unavailable"].items() if k.startswith("provenance.")}
    head |= {"status": "incomplete", "provenance": document["provenance"], "unavailable": reasons}
    (record / "record.json").write_text(json.dumps(head))
    assert verdict(assay, record, 3)["result"] == "unsealed"

    with zstandard.open(record / "events.zst", "rb") as stream:
        events = stream.read()
    launches = []
    for length in [*range(0, len(events), 97), len(events)]:
        (record / "events.zst").write_bytes(zstandard.compress(events[:length]))
        summary = report(record)
        assert summary["status"] == "incomplete"
        launches.append(summary["launches"])
    assert (launches[0], launches[-1]) == (None, 7)


@pytest.mark.parametrize("command", ["report", "verify"])
@pytest.mark.parametrize("content", [None, b"", b"{", b"[]", b"{}", b"\xff\xfe{\0}\0", b"[" * 9999])
def test_what_is_no_record_is_bad_input(assay, tmp_path, command, content):
    if content is not None:
        (tmp_path / "record.json").write_bytes(content)
    result = assay(command, tmp_path, status=2)
    assert (result.stdout, "record.json" in result.stderr) == ("", True)


@pytest.mark.parametrize("value", [None, "text", -1e300, [[1], None], {"name": 5}])
def test_figures_of_the_wrong_type_are_survived(assay, record, value):
    needed = {"schema_version", "kind", "status", "provenance", "unavailable"}
    edit(record, **dict.fromkeys(read_record(record).keys() - needed, value))
    assert "assay run" in assay("report", "--full", record).stdout
    assert verdict(assay, record, 1)["result"] == "damaged"


def test_a_file_outside_the_record_is_not_read(assay, record, tmp_path):
    files = read_record(record)["files"]
    shutil.copy(record / files[0]["name"], tmp_path / "outside")
    forge(record, files=[*files, files[0] | {"name": "../outside"}])
    assert "not inside" in " ".join(verdict(assay, record, 1)["problems"])


HOSTILE = [
    "\x1b[2J\x1b]0;title\x07",
    "two\nlines\r\tand a tab",
    "\u202ereversed\u009b",
    "%s%n%999999d",
    'a "quote" and \\',
    "a].count[",
    "世界 " * 30,
    "w" * 255,
    "word " * 50,
]


def test_hostile_names_stay_text_and_reports_fit_the_screen(assay, audit, truth):
    command = truth("open")
    for name in [*HOSTILE, "bad \udcff byte"]:
        command += ["begin", name, "count", name, "1e15", "digest", name, "", "upload", "4", "end"]
    result = audit(command, "--kernels", "--label", f"{HOSTILE[0]}={HOSTILE[1]}")
    for key in ["phases", "counters", "digests"]:
        assert [item["name"] for item in result.record[key]] == [*HOSTILE, "bad \\xff byte"]
    for text in [result.stderr, assay("report", "--full", result.path).stdout]:
        assert text.replace("\n", "").isprintable()
        assert "%s%n%999999d" in text
        assert not overlong_lines(text)
