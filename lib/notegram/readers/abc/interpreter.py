"""The kernel that turns ABC tokens into noteheads, tracking each voice's time and accidentals."""

import math

from notegram.algorithms.deferred_jit import DeferredKernel
from notegram.array_types import IntArray
from notegram.errors import ReadError
from notegram.limits import MAX_NESTING, MAX_TICKS
from notegram.music import pitch
from notegram.music.score import GRACE, TIE_START
from notegram.readers.abc.layout import (
    ALTER,
    BAR_LINE,
    BROKEN_RHYTHM,
    COUNT,
    DENOMINATOR,
    GRACE_NOTE,
    IS_PERCUSSION,
    IS_TIED,
    KIND,
    METRE_BEATS,
    METRE_UNIT,
    MISPLACED_BROKEN_RHYTHM,
    MULTI_BAR_REST,
    NO_ACCIDENTAL,
    NOTE,
    NUMERATOR,
    OVERLAY,
    OVERLAY_END,
    OVERLAY_START,
    PART,
    PROBLEM,
    PROPAGATE_NOT,
    PROPAGATE_PITCH,
    PROPAGATION,
    REPEATED_TUPLET,
    RESETS_ACCIDENTALS,
    REST,
    REST_WITHOUT_METRE,
    SEGMENT,
    SIGNATURE,
    SOUNDING_INTERVAL,
    STEP,
    STEP_COUNT,
    TIE,
    TUPLET,
    UNEQUAL_BROKEN_RHYTHM,
    UNIT_TICKS,
    VOICE_INDEX,
    WRITTEN_INTERVAL,
)
from notegram.readers.text_ticks import DURATION, FLAGS, NOTE_WIDTH, ONSET

# The elements of `state`.
STATE_SIZE = 4
TOKEN_INDEX, NOTE_COUNT, BAR_COUNT, DIVISIONS_FACTOR = range(STATE_SIZE)
# The columns of `notes`: `NOTE_FIELDS`, then the pitch before transposition, for ties.
_STEP, _ALTER, NOTE_COLUMN_COUNT = range(NOTE_WIDTH, NOTE_WIDTH + 3)
# The columns of `voices`. Zero is the initial value of each.
TIME, VOICE_NOTE_COUNT = 0, 1
_BAR_ONSET, _BAR_ROW, _VOICE_BAR_COUNT = 2, 3, 4  # of the latest bar
_ACCIDENTAL_SCOPE = 5  # Incremented to invalidate the voice's accidentals.
_LAYER, _IN_LONG_OVERLAY, _OVERLAY_ONSET, _OVERLAY_END = 6, 7, 8, 9
# The latest note, chord or rest, which a following tie or broken rhythm modifies.
_HAS_EVENT, _EVENT_TICKS, _EVENT_WRITTEN_TICKS = 10, 11, 12
_BROKEN_NUMERATOR, _BROKEN_DENOMINATOR = 13, 14  # the factor on the next event; 0 if none
_TUPLET_COUNT = 15
_TUPLETS = 16  # for each open tuplet: remaining events, numerator, denominator
_EVENT_ROWS = _TUPLETS + 3 * MAX_NESTING  # for each layer: its latest event's range in `notes`
_ACCIDENTALS = _EVENT_ROWS + 2 * MAX_NESTING  # for each step: scope + 1, alteration
VOICE_COLUMN_COUNT = _ACCIDENTALS + 2 * STEP_COUNT

_FIRST_INDEX = 0  # A literal would make numba compile each helper twice.
_MAX_VOICE_BAR_COUNT = 100_000
_NATURALS = tuple(pitch.encode_pitch(letter, 0, -1) for letter in range(7))
_OCTAVE = pitch.OCTAVE
_TOO_LONG = "the work is too long to be timed exactly"
_TOO_MANY_BARS = f"rests take a voice past the limit of {_MAX_VOICE_BAR_COUNT:,} bars"
_TOO_DEEP = f"tuplets or overlays exceed the limit of {MAX_NESTING} levels"


@DeferredKernel
def interpret_tokens(
    tokens: IntArray,
    staves: IntArray,
    divisions: int,
    voices: IntArray,
    state: IntArray,
    notes: IntArray,
    bars: IntArray,
    segment_onsets: IntArray,
) -> int:
    """Interpret `tokens`. Return 0, or the factor by which `divisions` is too coarse.

    Args:
        tokens: From `tokenize_music`, starting with a `SEGMENT`. Its `PROBLEM` receives warnings.
        staves: Shape `(segment_count, STAFF_COLUMN_COUNT)`.
        divisions: Ticks per quarter note.
        voices: Zeros, shape `(voice_count, VOICE_COLUMN_COUNT)`.
        state: Zeros, shape `(STATE_SIZE,)`.
        notes: Output, shape `(len(tokens), NOTE_COLUMN_COUNT)`.
        bars: Output of voice index and onset for each bar after the first, shape `(capacity, 2)`.
        segment_onsets: Output of the voice's time at the start of each segment.
    """
    row, segment, voice = _FIRST_INDEX, _FIRST_INDEX - 1, _FIRST_INDEX
    while row < len(tokens) and not state[DIVISIONS_FACTOR]:
        state[TOKEN_INDEX] = row
        kind = tokens[row, KIND]
        if kind in (NOTE, REST):
            _add_event(tokens, row, staves, segment, voices, voice, state, notes)
            row += tokens[row, COUNT] - 1
        elif kind == BAR_LINE:
            voices[voice, _ACCIDENTAL_SCOPE] += 1
            if voices[voice, _LAYER] and not voices[voice, _IN_LONG_OVERLAY]:
                _end_overlay(voices, voice)
            _start_bar(voices, voice, state, bars)
        elif kind == SEGMENT:
            segment += 1
            voice = staves[segment, VOICE_INDEX]
            segment_onsets[segment] = voices[voice, TIME]
            voices[voice, _ACCIDENTAL_SCOPE] += staves[segment, RESETS_ACCIDENTALS]
        elif kind == GRACE_NOTE and not staves[segment, IS_PERCUSSION]:
            _add_notehead(tokens, row, staves, segment, voices, voice, state, notes)
        elif kind == TIE and voices[voice, _HAS_EVENT]:
            column = _get_event_column(voices, voice)
            for note in range(voices[voice, column], voices[voice, column + 1]):
                notes[note, FLAGS] |= TIE_START
        elif kind == BROKEN_RHYTHM:
            _apply_broken_rhythm(
                tokens, row, staves[segment, PART], voices, voice, state, notes, bars
            )
        elif kind == TUPLET:
            _open_tuplet(tokens, row, staves[segment, METRE_BEATS], voices, voice)
        elif kind == MULTI_BAR_REST:
            beats, unit = staves[segment, METRE_BEATS], staves[segment, METRE_UNIT]
            if not beats:
                beats, unit, tokens[row, PROBLEM] = 4, 4, REST_WITHOUT_METRE
            bar_ticks = _scale_ticks(4 * divisions, beats, unit, state)
            _add_multi_bar_rest(tokens[row, COUNT], bar_ticks, voices, voice, state, bars)
        elif kind == OVERLAY_START:
            voices[voice, _IN_LONG_OVERLAY], voices[voice, _OVERLAY_ONSET] = 1, voices[voice, TIME]
        elif kind == OVERLAY:
            _start_layer(voices, voice)
        elif kind == OVERLAY_END:
            _end_overlay(voices, voice)
        if voices[voice, TIME] > MAX_TICKS:
            raise ReadError(_TOO_LONG)
        row += 1
    return state[DIVISIONS_FACTOR]


def _scale_ticks(ticks: int, numerator: int, denominator: int, state: IntArray) -> int:
    """Return `ticks * numerator / denominator`, and set `DIVISIONS_FACTOR` if that is inexact."""
    if float(ticks) * numerator > 4.0 * MAX_TICKS * min(denominator, 128):
        raise ReadError(_TOO_LONG)  # The product could overflow int64.
    if denominator == 1:
        return ticks * numerator
    quotient, remainder = divmod(ticks * numerator, denominator)
    if remainder and not state[DIVISIONS_FACTOR]:
        state[DIVISIONS_FACTOR] = denominator // math.gcd(remainder, denominator)
    return quotient


def _get_event_column(voices: IntArray, voice: int) -> int:
    return _EVENT_ROWS + 2 * voices[voice, _LAYER]


def _add_event(
    tokens: IntArray,
    first_row: int,
    staves: IntArray,
    segment: int,
    voices: IntArray,
    voice: int,
    state: IntArray,
    notes: IntArray,
) -> None:
    """Add a note, rest or chord. A chord lasts as long as its first member."""
    first_note, is_broken = state[NOTE_COUNT], voices[voice, _BROKEN_DENOMINATOR] > 0
    for row in range(first_row, first_row + tokens[first_row, COUNT]):
        if tokens[row, KIND] != NOTE and row > first_row:
            continue
        unit_ticks = staves[segment, UNIT_TICKS]
        written_ticks = _scale_ticks(
            unit_ticks, tokens[row, NUMERATOR], tokens[row, DENOMINATOR], state
        )
        ticks = _apply_time_modifiers(written_ticks, voices, voice, state)
        if row == first_row:
            is_unequal = written_ticks != voices[voice, _EVENT_WRITTEN_TICKS]
            if is_broken and is_unequal and voices[voice, _HAS_EVENT]:
                tokens[row, PROBLEM] = UNEQUAL_BROKEN_RHYTHM
            voices[voice, _EVENT_TICKS], voices[voice, _EVENT_WRITTEN_TICKS] = ticks, written_ticks
        if tokens[row, KIND] == NOTE and not staves[segment, IS_PERCUSSION]:
            _add_notehead(tokens, row, staves, segment, voices, voice, state, notes)
            notes[state[NOTE_COUNT] - 1, DURATION] = ticks
    column = _get_event_column(voices, voice)
    voices[voice, column], voices[voice, column + 1] = first_note, state[NOTE_COUNT]
    voices[voice, _HAS_EVENT], voices[voice, _BROKEN_DENOMINATOR] = 1, 0
    voices[voice, TIME] += voices[voice, _EVENT_TICKS]
    if voices[voice, _TUPLET_COUNT]:
        _count_down_tuplets(voices, voice)


def _apply_time_modifiers(ticks: int, voices: IntArray, voice: int, state: IntArray) -> int:
    """Return `ticks` scaled by a pending broken rhythm and by the open tuplets."""
    denominator = voices[voice, _BROKEN_DENOMINATOR]
    if denominator:
        ticks = _scale_ticks(ticks, voices[voice, _BROKEN_NUMERATOR], denominator, state)
    for column in range(_TUPLETS, _TUPLETS + 3 * voices[voice, _TUPLET_COUNT], 3):
        ticks = _scale_ticks(ticks, voices[voice, column + 1], voices[voice, column + 2], state)
    return ticks


def _add_notehead(
    tokens: IntArray,
    row: int,
    staves: IntArray,
    segment: int,
    voices: IntArray,
    voice: int,
    state: IntArray,
    notes: IntArray,
) -> None:
    """Append the pitch of token `row` at the voice's time, with duration 0."""
    step, alter, is_grace = tokens[row, STEP], tokens[row, ALTER], tokens[row, KIND] == GRACE_NOTE
    letter, propagation = step % 7, staves[segment, PROPAGATION]
    accidental = _ACCIDENTALS + 2 * (letter if propagation == PROPAGATE_PITCH else step)
    scope = voices[voice, _ACCIDENTAL_SCOPE] + 1
    if alter == NO_ACCIDENTAL:
        is_altered = voices[voice, accidental] == scope
        alter = voices[voice, accidental + 1] if is_altered else staves[segment, SIGNATURE + letter]
        column = _get_event_column(voices, voice)
        for note in range(voices[voice, column], voices[voice, column + 1]):
            if notes[note, FLAGS] & TIE_START and notes[note, _STEP] == step and not is_grace:
                alter = notes[note, _ALTER]
    elif propagation != PROPAGATE_NOT:
        voices[voice, accidental], voices[voice, accidental + 1] = scope, alter
    note, code = state[NOTE_COUNT], step // 7 * _OCTAVE + _NATURALS[letter] + alter
    notes[note, 0], notes[note, 1] = staves[segment, PART], voices[voice, _LAYER] + 1
    notes[note, ONSET], notes[note, DURATION] = voices[voice, TIME], 0
    notes[note, 4] = code + staves[segment, WRITTEN_INTERVAL]
    notes[note, 5] = code + staves[segment, SOUNDING_INTERVAL]
    notes[note, FLAGS] = GRACE if is_grace else TIE_START * tokens[row, IS_TIED]
    notes[note, _STEP], notes[note, _ALTER] = step, alter
    state[NOTE_COUNT] += 1
    voices[voice, VOICE_NOTE_COUNT] += 1


def _apply_broken_rhythm(
    tokens: IntArray,
    row: int,
    part: int,
    voices: IntArray,
    voice: int,
    state: IntArray,
    notes: IntArray,
    bars: IntArray,
) -> None:
    """Scale the previous event, and store the complementary factor for the next one."""
    if not voices[voice, _HAS_EVENT] or voices[voice, _BROKEN_DENOMINATOR]:
        tokens[row, PROBLEM] = MISPLACED_BROKEN_RHYTHM
        return
    numerator, denominator = tokens[row, NUMERATOR], tokens[row, DENOMINATOR]
    ticks = voices[voice, _EVENT_TICKS]
    shift = _scale_ticks(ticks, numerator, denominator, state) - ticks
    for note in range(voices[voice, _get_event_column(voices, voice)], state[NOTE_COUNT]):
        if notes[note, 0] == part and notes[note, FLAGS] & GRACE:
            notes[note, ONSET] += shift
        elif notes[note, 0] == part:
            notes[note, DURATION] = _scale_ticks(
                notes[note, DURATION], numerator, denominator, state
            )
    if voices[voice, _BAR_ONSET] == voices[voice, TIME] > 0:  # The sign follows a bar line.
        voices[voice, _BAR_ONSET] += shift
        bars[voices[voice, _BAR_ROW], 1] += shift
    voices[voice, TIME] += shift
    voices[voice, _BROKEN_NUMERATOR] = 2 * denominator - numerator
    voices[voice, _BROKEN_DENOMINATOR] = denominator


def _open_tuplet(tokens: IntArray, row: int, beats: int, voices: IntArray, voice: int) -> None:
    if voices[voice, _TUPLET_COUNT] >= MAX_NESTING:
        raise ReadError(_TOO_DEEP)
    p, q, count = tokens[row, DENOMINATOR], tokens[row, NUMERATOR], tokens[row, COUNT]
    if not q:
        is_compound = beats > 3 and beats % 3 == 0
        q = 3 if p in (2, 4, 8) or (is_compound and p not in (3, 6)) else 2
    column = _TUPLETS + 3 * voices[voice, _TUPLET_COUNT]
    previous = voices[voice, column - 3], voices[voice, column - 2], voices[voice, column - 1]
    if column > _TUPLETS and previous == (count, q, p):
        tokens[row, PROBLEM] = REPEATED_TUPLET
        return
    voices[voice, column], voices[voice, column + 1], voices[voice, column + 2] = count, q, p
    voices[voice, _TUPLET_COUNT] += 1


def _count_down_tuplets(voices: IntArray, voice: int) -> None:
    """Count one event off each open tuplet, and remove the finished ones."""
    target = _TUPLETS
    for column in range(_TUPLETS, _TUPLETS + 3 * voices[voice, _TUPLET_COUNT], 3):
        voices[voice, column] -= 1
        if voices[voice, column]:
            for index in range(3):
                voices[voice, target + index] = voices[voice, column + index]
            target += 3
    voices[voice, _TUPLET_COUNT] = (target - _TUPLETS) // 3


def _start_bar(voices: IntArray, voice: int, state: IntArray, bars: IntArray) -> None:
    row, time = state[BAR_COUNT], voices[voice, TIME]
    if time > voices[voice, _BAR_ONSET]:
        if row == len(bars):
            raise ReadError(_TOO_MANY_BARS)
        bars[row, 0], bars[row, 1] = voice, time
        voices[voice, _BAR_ROW], voices[voice, _BAR_ONSET] = row, time
        voices[voice, _VOICE_BAR_COUNT] += 1
        state[BAR_COUNT] += 1


def _add_multi_bar_rest(
    bar_count: int, bar_ticks: int, voices: IntArray, voice: int, state: IntArray, bars: IntArray
) -> None:
    if voices[voice, _VOICE_BAR_COUNT] + bar_count >= _MAX_VOICE_BAR_COUNT:
        raise ReadError(_TOO_MANY_BARS)
    for index in range(bar_count):
        if index:
            _start_bar(voices, voice, state, bars)
        voices[voice, TIME] = min(voices[voice, TIME] + bar_ticks, MAX_TICKS + 1)
    column = _get_event_column(voices, voice)
    voices[voice, _HAS_EVENT] = voices[voice, column] = voices[voice, column + 1] = 0


def _start_layer(voices: IntArray, voice: int) -> None:
    """Go back to the start of the bar, or to the preceding `(&`, in a new layer."""
    if voices[voice, _LAYER] + 1 >= MAX_NESTING:
        raise ReadError(_TOO_DEEP)
    voices[voice, _OVERLAY_END] = max(voices[voice, _OVERLAY_END], voices[voice, TIME])
    onset_column = _OVERLAY_ONSET if voices[voice, _IN_LONG_OVERLAY] else _BAR_ONSET
    voices[voice, TIME] = voices[voice, onset_column]
    voices[voice, _LAYER] += 1
    voices[voice, _HAS_EVENT] = 0


def _end_overlay(voices: IntArray, voice: int) -> None:
    voices[voice, TIME] = max(voices[voice, TIME], voices[voice, _OVERLAY_END])
    voices[voice, _IN_LONG_OVERLAY] = voices[voice, _LAYER] = voices[voice, _HAS_EVENT] = 0
