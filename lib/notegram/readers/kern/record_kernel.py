"""The kernel that parses the data records, bar lines and comments of a kern score."""

import math

from notegram.algorithms.deferred_jit import DeferredKernel
from notegram.array_types import ByteArray, IntArray
from notegram.errors import ReadError
from notegram.limits import MAX_NOTES, MAX_TICKS
from notegram.music import pitch
from notegram.music.score import GRACE, TIE_START, TIE_STOP

# The elements of `state`. OFFSET and LINE_NUMBER are those of the current line.
STATE_SIZE = 8
OFFSET, LINE_NUMBER, TIME, NOTE_COUNT, BAR_COUNT, DIVISIONS_FACTOR = range(6)
_PREVIOUS_TIME, _MISALIGNED_COUNT = 6, 7
# The columns of `spines`. PART is 0 unless the spine is kern; LYRIC_PART unless it has lyrics.
PART, VOICE, END_TIME, IS_MUTED, LYRIC_PART, LYRIC_COUNT, _TOKEN_START, _TOKEN_END = range(8)
# The rows of `problems`, and its columns, which describe the first occurrence.
PROBLEM_COUNT = 7
(
    INVALID_TOKEN,
    TWO_PITCHES,
    INVALID_PITCH,
    MISSING_DURATION,
    INVALID_DURATION,
    RHYTHM_MISMATCH,
    WRONG_TOKEN_COUNT,
) = range(PROBLEM_COUNT)
PROBLEM_COLUMN_COUNT = 4
_OCCURRENCES, _PROBLEM_LINE, _PROBLEM_START, _PROBLEM_END = range(PROBLEM_COLUMN_COUNT)
UNNUMBERED = -1

_NO_DURATION = -1
_MAX_NUMBER = 999_999_999
_MAX_REPEATS = 6  # of a pitch letter, an accidental, a dot, or the zero of a long note value
_MAX_MISALIGNED_RECORDS = 3
_TOO_LONG = "the work is too long to be timed exactly"
_TOO_MANY_NOTES = f"the work exceeds the limit of {MAX_NOTES:,} notes or bar lines"
_MISALIGNED = "the number of tab-separated tokens differs from the number of spines on each line"
_NATURALS = tuple(pitch.encode_pitch(letter, 0, 0) for letter in range(7))
_OCTAVE = pitch.OCTAVE
_TAB, _LF, _SPACE, _DOT, _STAR, _BANG, _EQUALS, _PERCENT, _ZERO, _LOWER_A = b"\t\n .*!=%0a"
_IS_PADDING = bytes(byte in b" \t\x1a" for byte in range(256))
_IS_DIGIT = bytes(byte in b"0123456789" for byte in range(256))
_LETTER_NUMBERS = bytes("CDEFGABcdefgab".find(chr(byte)) + 1 for byte in range(256))
# Bit flags for the signifiers whose position in a token is irrelevant.
_REST, _UNPITCHED, _TRILL, _HAS_PITCH = 8, 16, 32, 64
_FLAGS_BY_SIGN = {"[": TIE_START, "]": TIE_STOP, "_": TIE_START | TIE_STOP, "q": GRACE, "Q": GRACE}
_FLAGS_BY_SIGN |= {"r": _REST, "R": _UNPITCHED, "t": _TRILL, "T": _TRILL}
_FLAGS = bytes(_FLAGS_BY_SIGN.get(chr(byte), 0) for byte in range(256))
_SHARP, _FLAT = b"#-"


@DeferredKernel
def parse_records(
    code: ByteArray,
    divisions: int,
    spines: IntArray,
    state: IntArray,
    notes: IntArray,
    bar_lines: IntArray,
    problems: IntArray,
) -> int:
    """Parse up to the next interpretation record. Return 0, or a factor that `divisions` lacks.

    Args:
        code: The file as UTF-8, ending in LF, shape `(byte_count,)`.
        divisions: Ticks per quarter note.
        spines: The open spines, shape `(spine_count, 8)`.
        state: Shape `(STATE_SIZE,)`.
        notes: Output, shape `(capacity, len(NOTE_FIELDS))`.
        bar_lines: Output of the time and the number of each bar line, shape `(capacity, 2)`.
        problems: Shape `(PROBLEM_COUNT, PROBLEM_COLUMN_COUNT)`.
    """
    while state[OFFSET] < len(code) and not state[DIVISIONS_FACTOR]:
        start = state[OFFSET]
        while _IS_PADDING[code[start]]:
            start += 1
        if code[start] == _STAR:
            break
        line_end = start
        while code[line_end] != _LF:
            line_end += 1
        if code[start] == _EQUALS:
            _add_bar_line(code, start, line_end, state, bar_lines)
            if _count_bar_tokens(code, start, line_end) != len(spines):
                _record_problem(WRONG_TOKEN_COUNT, start, line_end, state, problems)
        elif code[start] != _BANG and start < line_end:
            end = line_end
            while _IS_PADDING[code[end - 1]]:
                end -= 1
            _split_record(code, start, end, spines, state, problems)
            _synchronize_spines(spines, state, bar_lines, problems)
            _add_record(code, divisions, spines, state, notes, problems)
        state[OFFSET] = line_end + 1
        state[LINE_NUMBER] += 1
    return state[DIVISIONS_FACTOR]


def _record_problem(
    problem: int, start: int, end: int, state: IntArray, problems: IntArray
) -> None:
    if not problems[problem, _OCCURRENCES]:
        problems[problem, _PROBLEM_LINE] = state[LINE_NUMBER]
        problems[problem, _PROBLEM_START], problems[problem, _PROBLEM_END] = start, end
    problems[problem, _OCCURRENCES] += 1


def _scan_number(code: ByteArray, offset: int) -> tuple[int, int]:
    """Return the number at `offset`, capped at `_MAX_NUMBER`, and its end."""
    value = 0
    while _IS_DIGIT[code[offset]]:
        value = min(10 * value + code[offset] - _ZERO, _MAX_NUMBER)
        offset += 1
    return value, offset


def _add_bar_line(
    code: ByteArray, start: int, end: int, state: IntArray, bar_lines: IntArray
) -> None:
    row = state[BAR_COUNT]
    if row == len(bar_lines):
        raise ReadError(_TOO_MANY_NOTES)
    bar_lines[row, 0], bar_lines[row, 1] = state[TIME], UNNUMBERED
    state[BAR_COUNT] += 1
    for offset in range(start, end):
        if code[offset] == _EQUALS and _IS_DIGIT[code[offset + 1]]:
            bar_lines[row, 1] = _scan_number(code, offset + 1)[0]
            return


def _count_bar_tokens(code: ByteArray, start: int, end: int) -> int:
    """Return the number of tokens in a bar line record, or 0 if one is evidently not a bar line."""
    count = 1
    for offset in range(start + 1, end):
        if code[offset - 1] == _TAB and not _IS_PADDING[code[offset]]:
            if code[offset] != _EQUALS and code[offset] != _DOT:
                return 0
            count += 1
    return count


def _split_record(
    code: ByteArray, start: int, end: int, spines: IntArray, state: IntArray, problems: IntArray
) -> None:
    """Set the token range of each spine; it is empty for a null token."""
    tab_count = token_count = 0
    for offset in range(start, end):
        tab_count += code[offset] == _TAB
        token_count += code[offset] != _TAB and (offset == start or code[offset - 1] == _TAB)
    merges_tabs = tab_count + 1 != len(spines)  # Several tabs may separate two tokens.
    missing_count = len(spines) - token_count if merges_tabs else 0
    if missing_count:
        _record_problem(WRONG_TOKEN_COUNT, start, end, state, problems)
    state[_MISALIGNED_COUNT] = state[_MISALIGNED_COUNT] + 1 if missing_count else 0
    if state[_MISALIGNED_COUNT] > _MAX_MISALIGNED_RECORDS:
        raise ReadError(_MISALIGNED)
    for spine in range(len(spines)):
        spines[spine, _TOKEN_START] = spines[spine, _TOKEN_END] = start
        if missing_count > 0 and spines[spine, END_TIME] > state[TIME]:
            missing_count -= 1  # The missing token is probably this spine's null token.
            continue
        token_end = start
        while token_end < end and code[token_end] != _TAB:
            token_end += 1
        if token_end > start + 1 or code[start] != _DOT:
            spines[spine, _TOKEN_END] = token_end
        start = min(token_end + 1, end)
        while merges_tabs and start < end and code[start] == _TAB:
            start += 1


def _is_due(spines: IntArray, spine: int) -> bool:
    """Return whether `spine` is a kern spine with a non-null token in the current record."""
    return spines[spine, PART] > 0 and spines[spine, _TOKEN_END] > spines[spine, _TOKEN_START]


def _synchronize_spines(
    spines: IntArray, state: IntArray, bar_lines: IntArray, problems: IntArray
) -> None:
    """Set the record's time to the one that most spines expect, so that one typo shifts nothing."""
    time = best_time = state[TIME]
    best_count = 1
    for spine in range(len(spines)):
        if _is_due(spines, spine) and spines[spine, END_TIME] != time:
            break
    else:
        return
    _record_problem(RHYTHM_MISMATCH, 0, 0, state, problems)
    for spine in range(len(spines)):
        candidate, count = spines[spine, END_TIME], 0
        for other in range(len(spines)):
            count += _is_due(spines, other) and spines[other, END_TIME] == candidate
        is_better = count > best_count or (count == best_count and candidate == time)
        if is_better and candidate > state[_PREVIOUS_TIME]:
            best_time, best_count = candidate, count
    state[TIME] = best_time
    row = state[BAR_COUNT] - 1
    if row >= 0 and bar_lines[row, 0] == time:
        bar_lines[row, 0] = best_time


def _add_record(
    code: ByteArray,
    divisions: int,
    spines: IntArray,
    state: IntArray,
    notes: IntArray,
    problems: IntArray,
) -> None:
    """Start the record's notes together, and advance to the first end of a note or rest."""
    time, next_time, has_event, counted_part = state[TIME], 2 * MAX_TICKS, False, 0
    for spine in range(len(spines)):
        start, end = spines[spine, _TOKEN_START], spines[spine, _TOKEN_END]
        ticks = _NO_DURATION
        if start < end and spines[spine, PART]:
            ticks = _add_token(code, start, end, divisions, spines, spine, state, notes, problems)
        elif start < end and spines[spine, LYRIC_PART] not in (0, counted_part):
            counted_part = spines[spine, LYRIC_PART]  # Several verses count once.
            spines[spine, LYRIC_COUNT] += 1
        if ticks != _NO_DURATION:
            spines[spine, END_TIME], has_event = time + ticks, True
        if ticks != _NO_DURATION or spines[spine, END_TIME] > time:
            next_time = min(next_time, spines[spine, END_TIME])
    if has_event:
        if next_time > MAX_TICKS:
            raise ReadError(_TOO_LONG)
        state[_PREVIOUS_TIME], state[TIME] = time, next_time


def _add_token(
    code: ByteArray,
    start: int,
    end: int,
    divisions: int,
    spines: IntArray,
    spine: int,
    state: IntArray,
    notes: IntArray,
    problems: IntArray,
) -> int:
    """Add a note, rest or chord. Return the duration of its first member, or `_NO_DURATION`."""
    first_ticks = _NO_DURATION
    if code[start] in (_STAR, _BANG, _EQUALS):
        _record_problem(INVALID_TOKEN, start, end, state, problems)
        return first_ticks
    while start < end:
        member_end = start
        while member_end < end and code[member_end] != _SPACE:
            member_end += 1
        if member_end > start:
            flags, pitch_code = _parse_pitch(code, start, member_end, state, problems)
            ticks = (
                0
                if flags & GRACE
                else _parse_duration(code, start, member_end, divisions, state, problems)
            )
            if ticks == _NO_DURATION and flags & (_HAS_PITCH | _REST):
                ticks = first_ticks  # A chord may state its duration once.
                if ticks == _NO_DURATION:
                    ticks = divisions
                    _record_problem(MISSING_DURATION, start, member_end, state, problems)
            if first_ticks == _NO_DURATION:
                first_ticks = ticks
            if flags & _HAS_PITCH and not spines[spine, IS_MUTED]:
                row = state[NOTE_COUNT]
                if row == len(notes):
                    raise ReadError(_TOO_MANY_NOTES)
                notes[row, 0], notes[row, 1] = spines[spine, PART], spines[spine, VOICE]
                notes[row, 2], notes[row, 3] = state[TIME], ticks
                notes[row, 4] = notes[row, 5] = pitch_code
                notes[row, 6] = flags & (TIE_START | TIE_STOP) | (0 if ticks else GRACE)
                state[NOTE_COUNT] += 1
        start = member_end + 1
    return first_ticks


def _parse_pitch(
    code: ByteArray, start: int, end: int, state: IntArray, problems: IntArray
) -> tuple[int, int]:
    """Return the flags of a chord member and, if they include `_HAS_PITCH`, its pitch code."""
    flags = alter = letter_count = 0
    letter_end, has_second_pitch = start, False
    for offset in range(start, end):
        byte = code[offset]
        if not _LETTER_NUMBERS[byte]:
            flags |= _FLAGS[byte]
            if not has_second_pitch:
                alter += (byte == _SHARP) - (byte == _FLAT)
        elif not letter_count or (offset == letter_end and byte == code[offset - 1]):
            letter_count, letter_end = letter_count + 1, offset + 1
        else:
            has_second_pitch = True
    # In rests and drum strokes, letters give only the position. With a trill, `R` is its turn.
    if flags & _REST or flags & (_UNPITCHED | _TRILL) == _UNPITCHED:
        return flags | _REST, 0
    if not letter_count or max(letter_count, abs(alter)) > _MAX_REPEATS:
        _record_problem(
            INVALID_PITCH if letter_count else INVALID_TOKEN, start, end, state, problems
        )
        return flags, 0
    if has_second_pitch:
        _record_problem(TWO_PITCHES, start, end, state, problems)
    letter = code[letter_end - 1]
    octave = 3 + letter_count if letter >= _LOWER_A else 4 - letter_count
    return flags | _HAS_PITCH, _NATURALS[
        (_LETTER_NUMBERS[letter] - 1) % 7
    ] + alter + octave * _OCTAVE


def _parse_duration(
    code: ByteArray, start: int, end: int, divisions: int, state: IntArray, problems: IntArray
) -> int:
    """Return the ticks of a dotted reciprocal: `4` is 1/4, `3%2` 2/3, `0` 2 and `00` 4 wholes."""
    dot_count, number_start = 0, end
    for offset in range(end - 1, start - 1, -1):
        dot_count += code[offset] == _DOT
        if _IS_DIGIT[code[offset]]:
            number_start = offset
    if number_start == end:
        return _NO_DURATION
    numerator = 1
    denominator, number_end = _scan_number(code, number_start)
    zero_count = 0 if denominator else number_end - number_start
    if denominator and code[number_end] == _PERCENT and _IS_DIGIT[code[number_end + 1]]:
        numerator = _scan_number(code, number_end + 1)[0]
    if max(dot_count, zero_count) > _MAX_REPEATS or max(numerator, denominator) == _MAX_NUMBER:
        _record_problem(INVALID_DURATION, start, end, state, problems)
        return _NO_DURATION
    numerator = 4 * (numerator << zero_count) * ((2 << dot_count) - 1)
    denominator = max(denominator, 1) << dot_count
    if float(divisions) * numerator > 512.0 * MAX_TICKS:  # The product could overflow int64.
        raise ReadError(_TOO_LONG)
    ticks, remainder = divmod(divisions * numerator, denominator)
    if remainder:
        state[DIVISIONS_FACTOR] = denominator // math.gcd(remainder, denominator)
    return ticks
