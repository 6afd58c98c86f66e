"""The readers of prose and of the Hymn Tune Index."""

import pytest

from notegram.errors import ReadError
from notegram.readers import hti, text


@pytest.mark.parametrize(
    ("prose", "words"),
    [
        ("‘Don’t,’ o'er _THE_ sea—2nd x²", ["dont", "oer", "the", "sea", "nd", "x"]),
        ("Cafe\u0301 hy\u00adphen", ["café", "hyphen"]),
        ("\x1b[1;31mred\x1b[0m\x1b[K sky", ["red", "sky"]),
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
    ],
)
def test_parse_text_splits_prose_into_words(prose, words):
    assert text.parse_text(prose.encode())[0].words == words


@pytest.mark.parametrize(
    "start",
    [
        "*** START OF THIS PROJECT GUTENBERG EBOOK A B ***",
        "***START OF THE PROJECT GUTENBERG EBOOK A\nB***",
    ],
)
@pytest.mark.parametrize(
    "end", ["End of Project Gutenberg's A B", "*** END OF THE PROJECT GUTENBERG EBOOK A B ***"]
)
def test_parse_text_removes_gutenberg_header_and_footer(start, end):
    (book,) = text.parse_text(
        f"Title: A\n   B\n\nAuthor: C\n{start}\nOne two\n{end}\nLicence".encode()
    )
    assert (book.title, book.composer, book.words) == ("A B", "C", ["one", "two"])


@pytest.mark.parametrize(
    "template",
    [
        "{start}\none two\n{end}\nLicence\nTitle: B\n{start}\nthree four\n{end}\nLicence",
        "{start}\none two\nEnd of Project Gutenberg's A\n{end}\n\ufeff{start}\nthree four",
        "{start}\none two\n{start}\nthree four\n{end}",
        "one two\n{end}\nLicence\n{start}\nthree four\n{end}",
    ],
)
def test_parse_text_reads_all_concatenated_gutenberg_books(template):
    start, end = (f"*** {word} OF THE PROJECT GUTENBERG EBOOK A ***" for word in ("START", "END"))
    (work,) = text.parse_text(template.format(start=start, end=end).encode())
    assert work.words == ["one", "two", "three", "four"]
    assert work.warnings == ["read 2 Project Gutenberg books as one work"]


def test_parse_text_raises_above_word_limit(monkeypatch):
    monkeypatch.setattr(text, "MAX_NOTES", 2)
    with pytest.raises(ReadError, match="limit of 2 words"):
        text.parse_text(b"a b c")


def test_parse_text_matches_reference_counts_for_crusoe(data):
    (book,) = text.parse_text((data / "texts" / "crusoe.txt").read_bytes())
    assert (len(book.words), len(set(book.words))) == (121_459, 6_042)
    assert book.composer == "Daniel Defoe"


def test_parse_hti_returns_each_variant_as_separate_tune():
    tunes = hti.parse_hti(b"2.\t\tmajor\t1\t1U1\n2.\ta\tMinor\t1\tD7\n\n2.\t\tmajor\t3\t(2)\n")
    actual = [(tune.title, tune.variant, tune.mode, tune.steps) for tune in tunes]
    assert actual == [("2", None, "major", [22, 29, 30]), ("2a", "a", "minor", [21])]
    assert tunes[0].warnings == ["phrase 2 is missing"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1.,,major,2,123", "expected 5 columns"),
        ("1\t\tmajor\t2\t123", "'1' is not a tune number with a dot"),
        ("1.\t\tdorian\t2\t123", "'dorian' is not major or minor"),
        ("1.\t\tmajor\t2\t128", "'128' is not a phrase"),
        ("1.\t\tmajor\t2\t1(23", r"'1\(23' is not a phrase"),
        ("1.\t\tminor\t2\t123", "the mode of tune 1 changes from major"),
        ("1.\t\tmajor\t1\t123", "phrase 1 of tune 1 follows phrase 1"),
        ("1.\t\tmajor\t2\tDDDD1", "U and D move tune 1 outside steps"),
    ],
)
def test_parse_hti_reports_line_number_of_invalid_row(line, cause):
    with pytest.raises(ReadError, match=f"line 2: {cause}"):
        hti.parse_hti(f"1.\t\tmajor\t1\t135\n{line}\n".encode())
