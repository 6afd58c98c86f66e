"""Reader for Standard MIDI Files, whether exported from notation or recorded."""

from itertools import chain, pairwise

import numpy as np

from notegram.array_types import IntArray
from notegram.errors import ReadError
from notegram.limits import MAX_TICKS
from notegram.music.score import NOTE_FIELDS, DeclaredKey, Score
from notegram.readers import text_ticks
from notegram.readers.decoding import decode_bytes, detect_encoding
from notegram.readers.midi import chunks, notated_timing, performed_timing
from notegram.readers.midi.chunks import Events, MidiFile, get_events
from notegram.readers.midi.notated_timing import Resolution
from notegram.readers.midi.percussion import find_drum_notes
from notegram.readers.midi.track_kernel import (
    CHANNEL_COUNT,
    END,
    ONSET,
    PITCH,
    PROGRAM_CHANGE,
    SOURCE,
)

_INDEPENDENT_TRACKS_FORMAT = 2
_MAX_BAR_COUNT = 1_000_000
_FRAME_RATES = (24, 25, 29, 30)


def parse_midi(data: bytes, encoding: str | None = None) -> list[Score]:
    """Return the file as one work, or one work per track if its format is 2.

    Args:
        data: The file's content.
        encoding: The codec name of its track names, or None to detect the encoding.
    """
    file = chunks.decode_file(data)
    if file.format != _INDEPENDENT_TRACKS_FORMAT:
        return [_build_score(file, encoding)]
    bounds = (file.notes[:, SOURCE] // CHANNEL_COUNT).searchsorted(range(1, len(file.tracks)))
    file.notes[:, SOURCE] %= CHANNEL_COUNT
    return [
        _build_score(file._replace(notes=notes, tracks=[track]), encoding)
        for notes, track in zip(np.split(file.notes, bounds), file.tracks, strict=True)
    ]


def _build_score(file: MidiFile, encoding: str | None) -> Score:
    tracks = file.tracks
    score = Score(spelled=False, warnings=file.warnings.copy())
    resolution = _get_resolution(file.division, score.warnings)
    score.divisions = resolution.ticks_per_quarter
    names = _decode_track_names(tracks, encoding, score)
    # The first track's name is the title, unless that track is one of several instruments.
    has_notes = len(file.notes) and file.notes[0, SOURCE] < CHANNEL_COUNT
    if chunks.TRACK_NAME in tracks[0] and not (has_notes and len(tracks) > 1):
        score.title, names[0] = names[0] or None, ""

    is_drum = find_drum_notes(file.notes, tracks)
    notes = file.notes[~is_drum] if np.count_nonzero(is_drum) else file.notes
    if not len(notes):
        if len(file.notes):
            score.warnings.append("all its notes are unpitched percussion, as on channel 10")
        return score
    is_used = np.bincount(notes[:, SOURCE]) > 0
    last_onset = _set_notes(score, notes, is_used.cumsum(), tracks, resolution)
    _set_parts(score, is_used.nonzero()[0].tolist(), tracks, names)
    score.keys = _get_keys(tracks, resolution, notes, score.warnings)
    score.bar_onsets = _get_bar_onsets(tracks, resolution, last_onset + 1)
    score.bar_numbers = range(1, len(score.bar_onsets) + 1)
    return score


def _get_resolution(division: int, warnings: list[str]) -> Resolution:
    if division > 0:
        return Resolution.from_division(division)
    frame_rate, ticks_per_frame = -(division >> 8), division & 255
    if frame_rate not in _FRAME_RATES or not ticks_per_frame:
        raise ReadError(f"the header is invalid: division={division} defines no tick length")
    warnings.append("time is in seconds, not beats; a quarter note is assumed to be half a second")
    second = Resolution.from_division((30 if frame_rate == 29 else frame_rate) * ticks_per_frame)
    return Resolution(second.ticks_per_quarter, 2 * second.ticks_per_file_tick)


def _decode_track_names(tracks: list[Events], encoding: str | None, score: Score) -> list[str]:
    """Return each track's name or else instrument name, and set `score.encoding`."""
    raw_names = []
    for track in tracks:
        events = chain(track.get(chunks.TRACK_NAME, ()), track.get(chunks.INSTRUMENT_NAME, ()))
        raw_names.append(next((data.replace(b"\0", b"") for _, data in events if data), b""))
    if not any(raw_names):
        return [""] * len(tracks)
    score.encoding, warning = (
        (encoding, None) if encoding else detect_encoding(b" ".join(raw_names))
    )
    if warning:
        score.warnings.append(f"track names: {warning}")
    return [decode_bytes(name, score.encoding).strip() for name in raw_names]


def _set_notes(
    score: Score,
    notes: IntArray,
    part_numbers: IntArray,
    tracks: list[Events],
    resolution: Resolution,
) -> int:
    """Set `score.notes` and return the last onset. `part_numbers` is indexed by `SOURCE`."""
    quarter, file_tick = resolution
    noteheads = np.empty((len(notes), len(NOTE_FIELDS)), np.int64)
    score.notes = noteheads.reshape(-1)
    statistics = np.zeros((part_numbers[-1] + 1, notated_timing.STATISTIC_COUNT), np.int64)
    grid, _ = notated_timing.get_notated_grid(resolution)
    last_onset = notated_timing.convert_notes(
        notes, part_numbers, grid, quarter, file_tick, noteheads, statistics
    )
    parts = noteheads[:, 0]
    performed_parts = performed_timing.find_performed_parts(
        statistics.tolist(), parts, notes[:, ONSET], notes[:, END], resolution
    )
    if not performed_parts:
        return last_onset

    onsets, ends = notes[:, ONSET] * file_tick, notes[:, END] * file_tick
    # An offset displaces every part, and all must move together to stay aligned.
    offset = performed_timing.estimate_grid_offset(onsets, quarter)
    rows = np.arange(len(notes)) if offset else np.flatnonzero(np.isin(parts, performed_parts))
    score.warnings.append(f"quantised {len(rows):,} notes that are timed as in a performance")
    tempos = {
        max(tick * file_tick - offset, 0): int.from_bytes(data[:3])
        for tick, data in get_events(tracks, chunks.TEMPO, 3)
        if tick * file_tick <= MAX_TICKS
    }
    onsets, ends = performed_timing.quantise_performance(
        np.maximum(onsets[rows] - offset, 0), ends[rows] - offset, quarter, tempos
    )
    noteheads[rows, text_ticks.ONSET] = onsets
    noteheads[rows, text_ticks.DURATION] = ends - onsets
    noteheads[rows, text_ticks.FLAGS] = 0
    return int(noteheads[:, text_ticks.ONSET].max())


def _set_parts(score: Score, sources: list[int], tracks: list[Events], names: list[str]) -> None:
    """Set the name, program and lyric count of each part; `sources` has one `SOURCE` per part."""
    # A program may be set in another track than the notes, such as the first.
    first_events = {kind: events[0] for track in tracks[::-1] for kind, events in track.items()}
    for part, source in enumerate(sources, 1):
        track_index, channel = divmod(source, CHANNEL_COUNT)
        track, kind = tracks[track_index], PROGRAM_CHANGE | channel
        if names[track_index]:
            score.part_names[part] = names[track_index]
        if event := track[kind][0] if kind in track else first_events.get(kind):
            score.part_programs[part] = event[1][0] & 127
        if chunks.LYRIC in track:
            score.lyric_counts[part] = len(track[chunks.LYRIC])


def _get_keys(
    tracks: list[Events], resolution: Resolution, notes: IntArray, warnings: list[str]
) -> list[DeclaredKey]:
    """Return the keys of the first track that has any. Programs write "major" by default."""
    events_by_track = (get_events([track], chunks.KEY_SIGNATURE, 2) for track in tracks)
    keys = [
        DeclaredKey(
            tick * resolution.ticks_per_file_tick,
            int.from_bytes(data[:1], signed=True),
            "minor" if data[1] == 1 else None,
        )
        for tick, data in next(filter(None, events_by_track), ())
    ]
    signatures = {key[1:3] for key in keys}
    if any(abs(fifths) > 7 for fifths, _ in signatures):
        warnings.append("ignored the key signatures, as one has more than 7 sharps or flats")
        return []
    if signatures == {(0, None)} and _contradicts_empty_signature(notes[:, PITCH]):
        warnings.append("ignored the key signature: it is the default, and the notes contradict it")
        return []
    return keys


def _contradicts_empty_signature(midi_numbers: IntArray) -> bool:
    """Every sharp key has more F sharps than Fs, and every flat key more B flats than Bs."""
    counts = np.bincount(midi_numbers % 12, minlength=12)
    return bool(counts[6] > counts[5] or counts[10] > counts[11])


def _get_bar_onsets(tracks: list[Events], resolution: Resolution, end: int) -> list[int]:
    """Return the onsets of the bars before `end`, in 4/4 until the first time signature."""
    quarter, file_tick = resolution
    bar_lengths = {0: 4 * quarter}
    for tick, data in get_events(tracks, chunks.TIME_SIGNATURE, 2):
        length = 4 * quarter * data[0] >> data[1]
        if length and tick * file_tick < end:
            bar_lengths[tick * file_tick] = length
    runs = [range(start, stop, bar_lengths[start]) for start, stop in pairwise([*bar_lengths, end])]
    if sum(map(len, runs)) > _MAX_BAR_COUNT:
        raise ReadError(f"the work exceeds the limit of {_MAX_BAR_COUNT:,} bars")
    return list(chain.from_iterable(runs))
