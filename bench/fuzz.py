"""Mutation fuzzing: for any input, a reader returns notes or raises `ReadError` within a timeout.

Run `python -m bench.fuzz FORMAT SECONDS [SEED]`. Inputs that violate this are saved in a
temporary directory, and the exit status is 1.
"""

import argparse
import io
import random
import re
import shutil
import signal
import sys
import tempfile
import time
import traceback
import warnings
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

from notegram import notes
from notegram.errors import ReadError
from notegram.ingest import tabulation
from notegram.readers import formats

CASE_DIRECTORY = Path(__file__).parent.parent / "tests" / "cases"
TIMEOUT_SECONDS = 10

_NUMBERS = [b"0", b"-1", b"1", b"3", b"7", b"128", b"999", b"65536", b"0.5", b"1e9", b"1/0", b""]
_NUMBERS += [b"9" * digits for digits in (6, 10, 19, 400, 5000)]
# Syntax that the cases lack, so that mutations reach the code that reads it.
_SYNTAX = {
    "abc": r"""(3 (5:4:9 (& &) & Z4 X { } [ ] - > << ^^ __ , ' / "x" !f! +CE+ |1 :: \ % [K:none]
        [K:Hp] [K:C#lyd^f_b] [K:exp] [K:perc] [K:treble-8] [K:transpose=-2] [K:octave=3] [L:1/7]
        [M:2+3/8] [M:none] [V:3] [I:propagate-accidentals] ¶X:2¶ ¶K:A¶ ¶w:a¶ ¶T:\u00e9&amp;\'e¶
        [K:sound=c_B] [K:instrument=_E] ¶¶
        ¶%%begintext¶ ¶%%endtext¶ ¶m:a¶""",
    "kern": """*^ *v *x *+ *- **kern **text *part1 *clefX *S/ossia *S/fin *k[f#] *e-:dor *M3/0
        *M2+3/8 =7 . q r [ _ ] 3%2 00 # - ¶!!!ODT:<1750¶ ¶!!!OTL@EN:a¶ ¶**kern¶ ¶*-¶""",
    "hti": "U D ( ) 7 major minor a 1. ¶",
    "text": "’ ' ¶***START¶ ¶Title:¶ İ \u0301 ²",
}
_MIDI_SYNTAX = (
    "ff5902f901 ff580403021808 ff5103000001 ff0501 ff0301e9 ff2f00 b07b00 ffffff7f f001f7"
    " b00078 c005 ff210101"
)
_PROSE = b"Title: T\n*** START OF THE PROJECT GUTENBERG EBOOK T ***\nDon't stop\nthe words.\n"


def load_seed_files(format: str) -> list[bytes]:
    if format == "text":
        return [_PROSE]
    paths = sorted(
        path for path in CASE_DIRECTORY.iterdir() if formats.get_format(path.name) == format
    )
    if not paths:
        raise SystemExit(f"tests/cases has no {format} file to start from")
    return [path.read_bytes() for path in paths]


class Mutator:
    """An infinite iterable of mutated copies of the seed files of `format`."""

    def __init__(self, format: str, seed: int) -> None:
        self.random = random.Random(seed)
        self.seeds = load_seed_files(format)
        words = _SYNTAX.get(format, "<a> </a> &amp; <!-- -->").split()
        self.syntax = [word.replace("¶", "\n").encode() for word in words] + [b"\t", b" ", b"\n"]
        if format == "midi":
            self.syntax = [bytes.fromhex(word) for word in _MIDI_SYNTAX.split()]
            self.syntax += [b"\0" + event for event in self.syntax]

    def __iter__(self) -> Iterator[bytes]:
        while True:
            data = self.random.choice(self.seeds)
            # A corrupt container is usually rejected early, so mostly mutate its contents.
            if self.random.random() < 0.2:
                yield self._mutate_bytes(data)
            elif data.startswith(b"PK"):
                yield self._mutate_zip_members(data)
            elif data.startswith(b"MThd"):
                yield self._mutate_midi_tracks(data)
            else:
                yield self._mutate_bytes(data)

    def _mutate_zip_members(self, data: bytes) -> bytes:
        buffer = io.BytesIO()
        with zipfile.ZipFile(io.BytesIO(data)) as original, zipfile.ZipFile(buffer, "w") as mutated:
            for member in original.infolist():
                content = original.read(member)
                mutated.writestr(member, self.random.choice([content, self._mutate_bytes(content)]))
        return buffer.getvalue()

    def _mutate_midi_tracks(self, data: bytes) -> bytes:
        header, *tracks = data.split(b"MTrk")
        bodies = [
            self.random.choice([track[4:], self._mutate_bytes(track[4:])]) for track in tracks
        ]
        return header + b"".join(b"MTrk" + len(body).to_bytes(4) + body for body in bodies)

    def _mutate_bytes(self, data: bytes) -> bytes:
        mutations: list[Callable[[bytes], bytes]] = [
            self._change_byte,
            self._delete_span,
            self._repeat_span,
            self._splice_seed,
        ]
        mutations += [self._insert_syntax, self._change_number, self._move_line] * 2
        for _ in range(self.random.choice([1, 1, 2, 3, 8])):
            data = self.random.choice(mutations)(data)[: 2**20]
        return data

    def _choose_span(self, data: bytes) -> tuple[int, int]:
        start = self.random.randint(0, len(data))
        return start, start + self.random.choice([1, 1, 2, 4, 16, 100, len(data)])

    def _change_byte(self, data: bytes) -> bytes:
        offset, _ = self._choose_span(data)
        return data[:offset] + self.random.randbytes(1) + data[offset + 1 :]

    def _delete_span(self, data: bytes) -> bytes:
        start, end = self._choose_span(data)
        return data[:start] + data[end:]

    def _repeat_span(self, data: bytes) -> bytes:
        start, end = self._choose_span(data)
        repeat_count = self.random.choice([2, 2, 3, 10, 200, 1 + 50_000 // (end - start + 1)])
        return data[:start] + data[start:end] * repeat_count + data[end:]

    def _splice_seed(self, data: bytes) -> bytes:
        other = self.random.choice(self.seeds)
        offset, _ = self._choose_span(data)
        return data[:offset] + other[slice(*self._choose_span(other))] + data[offset:]

    def _insert_syntax(self, data: bytes) -> bytes:
        offset, _ = self._choose_span(data)
        return (
            data[:offset]
            + self.random.choice(self.syntax)
            + data[offset + self.random.randrange(3) :]
        )

    def _change_number(self, data: bytes) -> bytes:
        if not (numbers := list(re.finditer(rb"[0-9]+", data))):
            return data
        start, end = self.random.choice(numbers).span()
        return data[:start] + self.random.choice(_NUMBERS) + data[end:]

    def _move_line(self, data: bytes) -> bytes:
        lines = data.split(b"\n")
        line = lines.pop(self.random.randrange(len(lines)))
        for _ in range(self.random.randrange(3)):
            lines.insert(self.random.randint(0, len(lines)), line)
        return b"\n".join(lines)


def is_readable(data: bytes, format: str, temporary_path: Path) -> bool:
    """Pass `data` through `notegram.read` and tabulation; return False on `ReadError`."""
    temporary_path.write_bytes(data)
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            notes.read(temporary_path, format=format)
    except ReadError:
        return False
    pieces = [piece for piece in formats.parse_file(data, format) if piece.error is None]
    tabulation.tabulate_pieces(pieces, range(len(pieces)))
    return True


class ReaderTimeout(BaseException):
    """Not an `Exception`, so that no reader can convert it to a `ReadError`."""


def _raise_timeout(*_: object) -> None:
    raise ReaderTimeout(f"no result after {TIMEOUT_SECONDS} seconds of CPU time")


def fuzz_reader(format: str, seconds: float, seed: int) -> int:
    """Fuzz the reader of `format` for `seconds`; print each distinct fault, return their count."""
    output_directory = Path(tempfile.mkdtemp(prefix=f"fuzz-{format}-"))
    signal.signal(signal.SIGPROF, _raise_timeout)
    faults: set[tuple[str, int | None]] = set()
    deadline, input_count, read_count = time.monotonic() + seconds, 0, 0
    for data in Mutator(format, seed):
        if time.monotonic() > deadline:
            break
        input_count += 1
        signal.setitimer(signal.ITIMER_PROF, TIMEOUT_SECONDS)
        try:
            read_count += is_readable(data, format, output_directory / "input")
        except (Exception, ReaderTimeout) as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            if (frame.filename, frame.lineno) not in faults:
                faults.add((frame.filename, frame.lineno))
                saved_path = (output_directory / "input").rename(
                    output_directory / f"fault-{len(faults)}"
                )
                print(
                    f"{saved_path}: {error!r:.200} at {frame.filename}:{frame.lineno}", flush=True
                )
    signal.setitimer(signal.ITIMER_PROF, 0)
    print(f"{format}: {input_count:,} inputs, {read_count:,} read, {len(faults)} faults")
    if not faults:
        shutil.rmtree(output_directory)
    return len(faults)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("format", choices=formats.FORMATS)
    parser.add_argument("seconds", type=float)
    parser.add_argument("seed", type=int, nargs="?", default=0)
    sys.exit(1 if fuzz_reader(**vars(parser.parse_args())) else 0)
