"""The `tokens` format: one sequence per line, with tokens separated by white space."""

from notegram.errors import ReadError
from notegram.music.score import Tokens
from notegram.readers.decoding import decode_plain_text


def parse_tokens(data: bytes, encoding: str | None = None) -> list[Tokens]:
    """Return one work per non-blank line, with its tokens unchanged.

    >>> [work.tokens for work in parse_tokens(b"I IV V7\\n\\nii6 V\\n")]
    [['I', 'IV', 'V7'], ['ii6', 'V']]

    Args:
        data: The file's content.
        encoding: A codec name, or None to detect the encoding.
    """
    # Concatenated files have a byte order mark at the start of a line.
    lines = decode_plain_text(data, encoding).replace("\n\ufeff", "\n").split("\n")
    works = [Tokens(tokens=tokens) for line in lines if (tokens := line.split())]
    if not works:
        raise ReadError("the file has no tokens")
    delimited_tokens = [work.tokens[0] for work in works if work.tokens[0].endswith((",", ";"))]
    if all(len(work.tokens) == 1 for work in works):
        works[0].warnings.append(
            "every line has a single token; put each sequence on one line, with white space "
            "between its tokens"
        )
    elif len(delimited_tokens) > len(works) / 2:
        works[0].warnings.append(
            f"tokens such as {delimited_tokens[0]!r} keep their punctuation; only white space "
            "separates tokens"
        )
    return works
