"""Reader for prose: a word is a run of letters, in lower case and without apostrophes."""

import re
import unicodedata
from itertools import groupby, islice

from notegram.errors import ReadError
from notegram.limits import MAX_NOTES
from notegram.music.score import Text
from notegram.readers.decoding import decode_plain_text

# A start marker may wrap before its closing asterisks. Concatenation leaves byte order marks.
_GUTENBERG_MARKER = re.compile(
    r"^[ \t\ufeff]*(?:(?P<start>\*{3} ?START OF TH(?:E|IS) PROJECT GUTENBERG(?:[^*]{0,400}\*+|.*))"
    r"|(?:\*{3} ?)?END OF (?:THE |THIS )?PROJECT GUTENBERG)",
    re.IGNORECASE | re.MULTILINE,
)
_DELETED_CHARACTERS = re.compile("['‘’ʼ\N{SOFT HYPHEN}]")
_NON_WHITESPACE = re.compile(r"\S+")


def parse_text(data: bytes, encoding: str | None = None) -> list[Text]:
    """Return the file as one work, without Project Gutenberg's headers and footers.

    Args:
        data: The file's content.
        encoding: A codec name, or None to detect the encoding.
    """
    header, books = _split_gutenberg_books(decode_plain_text(data, encoding))
    work = Text(
        title=_get_header_field(header, "Title"),
        composer=_get_header_field(header, "Author"),
        words=split_words("\n".join(books)),
    )
    if len(books) > 1:
        work.warnings.append(f"read {len(books)} Project Gutenberg books as one work")
    return [work]


def split_words(prose: str) -> list[str]:
    """Return the words of `prose`.

    >>> split_words("Don’t well-nigh 2 CAFÉS")
    ['dont', 'well', 'nigh', 'cafés']
    """
    prose = _DELETED_CHARACTERS.sub("", unicodedata.normalize("NFC", prose.lower()))
    words: list[str] = []
    for match in _NON_WHITESPACE.finditer(prose):
        token = match[0]
        if token.isalpha():
            words.append(token)
        else:
            runs = ("".join(run) for is_letter, run in groupby(token, _is_letter) if is_letter)
            words += islice(runs, MAX_NOTES + 1)
        if len(words) > MAX_NOTES:
            raise ReadError(f"the work exceeds the limit of {MAX_NOTES:,} words")
    return words


def _is_letter(character: str) -> bool:
    """Treat combining marks as letters, because many scripts write vowels with them."""
    return unicodedata.category(character)[0] in "LM"


def _split_gutenberg_books(text: str) -> tuple[str, list[str]]:
    """Return the first book's header and the body of each book. Unmarked text is one body."""
    header = ""
    books: list[str] = []
    body_start: int | None = 0  # None inside a footer
    for index, marker in enumerate(_GUTENBERG_MARKER.finditer(text)):
        if index == 0 and marker["start"]:
            header = text[: marker.start()]
        elif body_start is not None:
            books.append(text[body_start : marker.start()])
        body_start = marker.end() if marker["start"] else None
    if body_start is not None:
        books.append(text[body_start:])
    return header, books


def _get_header_field(header: str, name: str) -> str | None:
    """Return the value of the field `name`, including its indented continuation lines."""
    match = re.search(rf"^{name}:(.+(?:\n[ \t]+\S.*)*)", header, re.MULTILINE)
    return " ".join(match[1].split()) if match else None
