import pytest
from helpers import DATA

import texpack as tp
from texpack.conformance import known_failures

TEXT = (DATA / "known_failures_v1.txt").read_text()
SAVED = {
    "as it is": TEXT.encode(),
    "CRLF and BOM": TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": TEXT.replace("\n", "\r").encode(),
    "UTF-16": TEXT.encode("utf-16"),
    "Windows-1252": (TEXT + "# caf\xe9").encode("cp1252"),
    "quoted and indented": b'\t"packed/3x5/ascending" \n packed/*/special*',
}


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_reads_the_same(tmp_path, form):
    (tmp_path / "known").write_bytes(SAVED[form])
    known = known_failures.read(tmp_path / "known")
    assert list(known.entries) == ["packed/3x5/ascending", "packed/*/special*"]
    assert "packed/5x7/special/constants" in known
    assert "packed/3x5/ascending/limit4" not in known


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"\x00\x01", "not a text file"),
        (b"# texpack known failures, version 2", "newer"),
        (b"x" * 5_000_000, "4 MiB"),
    ],
    ids=["binary", "newer", "huge"],
)
def test_refusals(tmp_path, data, message):
    (tmp_path / "known").write_bytes(data)
    with pytest.raises(tp.TexpackError, match=message):
        known_failures.read(tmp_path / "known")
