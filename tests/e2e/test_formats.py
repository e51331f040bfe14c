"""CSV and Markdown of the real records, read back by other people's parsers."""

import json
import re
from pathlib import Path

import pytest

from documents import read_csv, read_markdown
from support import read_record

ROOT = Path(__file__).resolve().parents[2]
SPIKES = ROOT / "examples" / "records" / "spikes-h200"
RECORDS = [SPIKES, *sorted(path.parent for path in ROOT.glob("tests/fixtures/*/record.json"))]

each_record = pytest.mark.parametrize("path", RECORDS, ids=lambda path: path.name)


def leaves(value):
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from leaves(member)
    else:
        yield value


@each_record
def test_csv_has_every_figure_and_every_reason(assay, path):
    record = read_record(path)
    reasons = record.pop("unavailable")
    record.pop("scopes", None)
    rows = read_csv(assay("report", "--format=csv", path).stdout)
    for row, value in zip(rows, leaves(record), strict=True):
        if isinstance(value, str):
            assert (row["value"], row["text"]) == ("", value.replace("\n", r"\x0a"))
        elif isinstance(value, bool):
            assert (row["value"], row["text"]) == ("", json.dumps(value))
        else:
            assert (json.loads(row["value"] or "null"), row["text"]) == (value, "")
    given = {row["path"]: row["reason"] for row in rows if row["reason"]}
    assert given == reasons


def test_csv_gives_units_and_scopes(assay):
    rows = {row["path"]: row for row in read_csv(assay("report", "--format=csv", SPIKES).stdout)}
    for path, unit, scope in [
        ("launches", "", "the process tree, host calls"),
        ("phases[update].host_seconds", "s", "host submit time"),
        ("phases[update].device_seconds", "s", "device time"),
        ("devices[0].power.max_watts", "W", "the whole device"),
        ("devices[0].memory.program_peak_bytes", "bytes", "the process tree"),
        ("devices[0].utilisation.mean_percent", "%", "the whole device"),
    ]:
        assert rows[path]["unit"] == unit
        assert rows[path]["scope"].startswith(scope)


def test_csv_keeps_negative_numbers_and_tells_records_apart(assay, measure, tmp_path):
    path = measure("count -debt -2.5").path
    assay("report", "-o", "both.csv", path, SPIKES)
    text = (tmp_path / "both.csv").read_text()
    rows = read_csv(text)
    assert [row["record"] for row in rows if row["path"] == "kind"] == [str(path), str(SPIKES)]
    assert ",counters[-debt].name,,,'-debt," in text
    assert ",counters[-debt].total,-2.5," in text


@each_record
def test_markdown_has_the_text_reports_numbers(assay, path):
    def numbers(text):
        return set(re.findall(r"(?<!\S)\d[\d,]*\.\d+(?!\S)", text))

    page = read_markdown(assay("report", "--format=markdown", path).stdout)
    assert numbers(assay("report", path).stdout) <= numbers(page.text)
    assert read_record(path)["status"] in page.text.partition("\n")[0]


def test_markdown_keeps_a_phases_counters_under_it(assay, measure):
    record = measure("begin first count apples 3 end begin second count pears 4 end").path
    page = read_markdown(assay("report", "--full", "--format=markdown", record).stdout)
    assert [row[0].strip() for row in page.rows("phase")] == [
        "first",
        "(3 apples)",
        "second",
        "(4 pears)",
    ]


def test_markdown_tables_keep_their_cells_and_nesting(assay, tmp_path):
    assay("report", "-o", "report.md", SPIKES)
    text = (tmp_path / "report.md").read_text()
    assert "see `assay report --full` |" in text
    rows = read_markdown(text).rows("phase")
    assert rows[0] == ["simulate", "1", "236 ms", "24.5 ms", "15,784", "62.3 ms"]
    assert rows[1][:2] == ["\u2002\u2002update", "1,000"]
