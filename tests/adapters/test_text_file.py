import codecs
import gzip
import subprocess
import sys

import pytest

from slicewright.adapters.text_file import decode
from slicewright.domain.core.errors import InvalidRequest

MARKS = {
    "utf-8": codecs.BOM_UTF8,
    "utf-16-le": codecs.BOM_UTF16_LE,
    "utf-16-be": codecs.BOM_UTF16_BE,
    "utf-32-le": codecs.BOM_UTF32_LE,
    "utf-32-be": codecs.BOM_UTF32_BE,
}
# Detectors that guess by statistics take several of these for Chinese in UTF-16, or their UTF-8 for Windows-1252.
WESTERN = [
    "",
    "Z\xfcrich",
    "\xe9",
    "\xa0",
    "\u201cit\u2019s\u201d",
    "\u20ac5",
    "\xc0\xc9\xce",
    "\u2022",
    "1\xa0000 \xb5s",
]
OTHER = ["\u6771\u4eac", "\u041c\u043e\u0441\u043a\u0432\u0430", "\u05e9\u05dc\u05d5\u05dd", "\U0001f600", "\u200b"]
TINY = ["{}", "a{}", "a: {}\n"]
WHOLE = [
    "# {}\npods:\n- accelerator: v4\n",
    "# coding: latin-1\nname: {}\n",
    "part;time;duration\r\n{};1;2\r\n",
    "submitted,duration,user\n" + "100,20,ann\n" * 30_000 + "1,2,{}\n",
]


def read(data):
    return decode(data, "file", 10_000_000)


def texts(forms, words):
    """Each text comes with an odd and an even length, since only an even number of bytes can be UTF-16."""
    return [form.format(word) + end for form in forms for word in words for end in ("", "\n")]


@pytest.mark.parametrize("encoding", MARKS)
def test_a_byte_order_mark_names_the_encoding_and_is_dropped(encoding):
    for text in texts(TINY + WHOLE, WESTERN + OTHER):
        assert read(MARKS[encoding] + text.encode(encoding)) == text


@pytest.mark.parametrize(
    ("encoding", "forms", "words"),
    [
        ("utf-8", TINY + WHOLE, WESTERN + OTHER),
        ("cp1252", TINY + WHOLE, WESTERN),
        ("utf-16-le", WHOLE, WESTERN + OTHER),
        ("utf-16-be", WHOLE, WESTERN + OTHER),
    ],
    ids=["utf-8", "cp1252", "utf-16-le", "utf-16-be"],
)
def test_a_file_with_no_mark_reads_as_it_was_written(encoding, forms, words):
    for text in texts(forms, words):
        assert read(text.encode(encoding)) == text


@pytest.mark.parametrize("end", ["", "\n"])
@pytest.mark.parametrize(
    ("comment", "encoding"), [("\u6771\u4eac\u3001", "shift-jis"), ("Z\xfcrich", "cp850"), ("cr\xe8me", "mac-roman")]
)
def test_a_comment_in_another_code_page_leaves_the_rest_readable(comment, encoding, end):
    lines = read(f"# {comment}\npods:\n- accelerator: v4{end}".encode(encoding)).splitlines()
    assert lines[0].isprintable()
    assert lines[1:] == ["pods:", "- accelerator: v4"]


@pytest.mark.parametrize(
    "data",
    [gzip.compress(b"pods: []"), b"PK\x03\x04" + b"a workbook", bytes(range(256)), "pods: []".encode("utf-16")[:-1]],
    ids=["gzip", "zip", "every byte", "cut short"],
)
def test_what_is_not_text_is_refused(data):
    with pytest.raises(InvalidRequest, match=r"file: is not a text file.*UTF-8"):
        read(data)


def test_the_detector_is_loaded_only_when_a_file_is_read():
    script = "import sys, slicewright.adapters.text_file; print('bytesense' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
