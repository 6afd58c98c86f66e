"""The `tokens` format."""

import pytest

from notegram.errors import ReadError
from notegram.readers.token_lines import parse_tokens

TEXT = "I IV V7 ii6\n#iv° V/V ♭VI\n"


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode(),
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        TEXT.replace(" ", "\t \u00a0").replace("\n", " \n\n").encode(),
        b"".join(line.encode("utf-8-sig") for line in TEXT.splitlines(keepends=True)),
    ],
    ids=["plain", "UTF-16", "padded", "concatenated"],
)
def test_parse_tokens_keeps_each_token_unchanged(data):
    works = parse_tokens(data)
    assert [work.tokens for work in works] == [["I", "IV", "V7", "ii6"], ["#iv°", "V/V", "♭VI"]]
    assert not any(work.warnings for work in works)


@pytest.mark.parametrize(
    ("data", "message"),
    [(b"I,IV,V\nI,V\n", "single token"), (b"I\nIV\nV\n", "single token"), (b"I, IV\n", "'I,'")],
)
def test_parse_tokens_warns_when_separator_is_not_white_space(data, message):
    (warning,) = parse_tokens(data)[0].warnings
    assert message in warning


def test_parse_tokens_raises_when_file_is_blank():
    with pytest.raises(ReadError, match="no tokens"):
        parse_tokens(b" \n\n")
