"""Text as spreadsheets save it."""

import pytest

from symlift._io import encoding
from symlift._io.encoding import read_text

WESTERN = [
    "L [µm],g",
    "T [°C],a",
    "a [m/s²],b",
    "d [Å],b",
    "µ,b",
    "Å,°,²",
    "N·m",
    "±1,€,‰",
    "Größe",
]


@pytest.mark.parametrize("codec", ["cp1252", "utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("rows", [0, 1, 500])
def test_text_reads_back_and_keeps_its_codec(tmp_path, codec, rows):
    for header in WESTERN + ["Δt [μs],a", "温度,上", "Длина"] * (codec != "cp1252"):
        text = header + "\r\n" + "1.5,2\r\n" * rows
        (tmp_path / "a.csv").write_bytes(text.encode(codec))
        assert read_text(tmp_path / "a.csv") == (text, codec)


@pytest.mark.parametrize("codec", ["cp1252", "utf-8", "utf-16"])
@pytest.mark.parametrize("size", range(20, 28))
def test_a_letter_far_down_or_at_the_end_of_a_block(tmp_path, monkeypatch, codec, size):
    monkeypatch.setattr(encoding, "_BLOCK_BYTES", size)
    text = "a,1\n" * 30 + "µµµ,2\n" * 30
    (tmp_path / "a.csv").write_bytes(text.encode(codec))
    assert read_text(tmp_path / "a.csv") == (text, codec)
