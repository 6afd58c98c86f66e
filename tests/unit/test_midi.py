"""MIDI rules, on files built here according to the standard."""

import random
import struct
from fractions import Fraction

import pytest

from note_formatting import format_file_notes
from notegram.errors import ReadError
from notegram.readers import midi
from notegram.readers.midi import chunks


def encode_quantity(number):
    groups = [number >> shift & 127 for shift in range(0, max(number.bit_length(), 1), 7)]
    return bytes([*(group | 128 for group in reversed(groups[1:])), groups[0]])


def make_note(start, end, pitch=60, channel=0):
    return [(start, bytes([0x90 | channel, pitch, 64])), (end, bytes([0x80 | channel, pitch, 0]))]


def make_meta(kind, data, tick=0):
    return [(tick, bytes([0xFF, kind, len(data)]) + data)]


def make_file(*tracks, division=480, format=1):
    """Each track is a list of lists of timed events."""
    data = b"MThd" + struct.pack(">IHHh", 6, format, len(tracks), division)
    for track in tracks:
        body, time = b"", 0
        for tick, event in sorted(
            (event for group in track for event in group), key=lambda event: event[0]
        ):
            body, time = body + encode_quantity(tick - time) + event, tick
        data += b"MTrk" + struct.pack(">I", len(body) + 4) + body + b"\0\xff\x2f\0"
    return data


@pytest.fixture
def format_notes(tmp_path):
    return lambda data, template="{onset}:{duration}": format_file_notes(
        tmp_path / "a.mid", data, template
    )


@pytest.mark.parametrize("division", [384, 480, 960, 1024])
@pytest.mark.parametrize("subdivision", [1, 3, 5, 6, 7, 9, 12, 16, 32])
@pytest.mark.parametrize("rounding", [round, int])
def test_rounded_tuplets_get_exact_values(format_notes, division, subdivision, rounding):
    """music21 moves these to sixteenths or triplet eighths; partitura keeps the rounding."""
    ticks = [rounding(Fraction(n * division, subdivision)) for n in range(subdivision + 1)]
    data = make_file(
        [make_note(ticks[n], ticks[n + 1]) for n in range(subdivision)], division=division
    )
    expected = [
        f"{Fraction(n, subdivision)}:{Fraction(1, subdivision)}" for n in range(subdivision)
    ]
    assert format_notes(data) == " ".join(expected)


@pytest.mark.parametrize("release", [lambda n: n - 1, lambda n: n * 95 // 100 - 1])
@pytest.mark.parametrize("length", [120, 160, 240, 320, 480, 720, 1920, 2160])
def test_early_release_is_extended_to_note_value(format_notes, release, length):
    assert format_notes(make_file([make_note(0, release(length))])) == f"0:{Fraction(length, 480)}"


def test_note_across_bar_line_is_not_split(format_notes):
    assert format_notes(make_file([make_note(1440, 2400)])) == "3:2"  # music21 cuts it in two.


def test_overlapping_notes_of_one_pitch_end_first_in_first_out(format_notes):
    assert (
        format_notes(make_file([make_note(0, 960), make_note(480, 1920)])) == "0:2 1:3"
    )  # partitura loses one.


@pytest.mark.parametrize("seed", range(5))
def test_quantisation_recovers_chords_and_rhythm_under_jitter(format_notes, seed):
    jitter = random.Random(seed)
    lengths = [Fraction(1, subdivision) for subdivision in [1, 2, 4, 4, 3, 3, 3, 1] * 4]
    track, expected, time = [], [], Fraction(1)
    for length in lengths:
        early = jitter.randint(-10, 10)
        for pitch in (60, 64, 67):
            start = int(time * 480) + early + jitter.randint(-8, 8)
            track.append(
                make_note(start, int((time + length) * 480) - jitter.randint(20, 30), pitch)
            )
            expected.append(f"{time}:{length}")
        time += length
    assert format_notes(make_file(track)) == " ".join(expected)
    assert midi.parse_midi(make_file(track))[0].warnings[0].startswith("quantised 96 notes")


def test_quantisation_keeps_fast_run_sequential(format_notes):
    data = make_file([make_note(60 * n + 7, 60 * n + 55, 60 + n) for n in range(8)])
    assert format_notes(data, "{onset}") == " ".join(str(Fraction(n, 8)) for n in range(8))


def test_chord_window_depends_on_tempo(format_notes):
    pair = [make_note(3, 470, 60), make_note(35, 470, 64)]
    slow = make_meta(chunks.TEMPO, (2_000_000).to_bytes(3))
    assert format_notes(make_file(pair), "{onset}") == "0 0"
    assert format_notes(make_file([slow, *pair]), "{onset}") == "0 1/8"


def test_performed_part_does_not_affect_notated_part(format_notes):
    data = make_file([make_note(96, 192)], [make_note(487, 950), make_note(953, 1445)])
    assert format_notes(data) == "1/5:1/5 1:1 2:1"


def test_each_track_and_channel_is_a_part(format_notes):
    data = make_file(
        [make_meta(chunks.TRACK_NAME, b"Caf\xe9")],
        [
            make_note(0, 480, 50, channel=1),
            make_note(0, 480, 40, channel=9),
            make_note(0, 480, 70, channel=0),
        ],
        [make_meta(chunks.LYRIC, b"la"), make_note(0, 480, 60)],
    )
    assert format_notes(data, "{part}:{midi}") == "1:70 2:50 3:60"
    (score,) = midi.parse_midi(data)
    assert (score.title, score.lyric_counts.keys()) == ("Café", {3})


def test_bars_follow_time_signatures(format_notes):
    metres = [
        make_meta(chunks.TIME_SIGNATURE, b"\3\2\x18\x08"),
        make_meta(chunks.TIME_SIGNATURE, b"\2\3\x18\x08", 1440),
    ]
    data = make_file(metres, [make_note(480 * n, 480 * n + 480) for n in range(5)])
    assert format_notes(data, "{bar}") == "1 1 1 2 3"


@pytest.mark.parametrize(
    ("key", "pitch", "expected"),
    [
        (b"\xfd\1", 60, [(-3, "minor")]),
        (b"\2\0", 60, [(2, None)]),
        (b"\0\0", 60, [(0, None)]),
        (b"\0\0", 66, []),
        (b"\x40\0", 60, []),
    ],
)
def test_key_signature_is_declared_unless_implausible(key, pitch, expected):
    (score,) = midi.parse_midi(
        make_file([make_meta(chunks.KEY_SIGNATURE, key), make_note(0, 480, pitch)])
    )
    assert [(key.fifths, key.mode) for key in score.keys] == expected
    assert bool(score.warnings) == (not expected)


def test_unterminated_note_ends_at_all_notes_off_or_track_end(format_notes):
    note_on = make_note(0, 0)[:1]
    assert (
        format_notes(make_file([note_on, [(480, b"\xb0\x7b\0")], make_meta(1, b"", 960)])) == "0:1"
    )
    unterminated = make_file([note_on, make_meta(1, b"", 960)])
    assert format_notes(unterminated) == "0:2"
    assert "without a note-off" in midi.parse_midi(unterminated)[0].warnings[0]


def test_other_events_chunks_and_wrappers_are_skipped(format_notes):
    others = [(0, b"\xf0\2\x7e\xf7"), (0, b"\xc0\5"), (0, b"\xe0\0\x40"), (0, b"\xd0\1")]
    data = make_file([others, make_note(0, 480)])
    data = data[:14] + b"XFIH\0\0\0\2ab" + data[14:] + b"\0\0"
    assert format_notes(b"RIFF\0\0\0\0RMIDdata\0\0\0\0" + data) == "0:1"


def test_format_2_gives_one_work_per_track(format_notes):
    data = make_file([make_note(0, 480, 60)], [make_note(0, 480, 62)], format=2)
    assert format_notes(data, "{work}:{midi}") == "1:60 2:62"


def test_time_code_maps_one_second_to_two_quarter_notes(format_notes):
    assert format_notes(make_file([make_note(1000, 1500)], division=-25 * 256 + 40)) == "2:1"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"X:1", "not a MIDI file"),
        (make_file([make_note(0, 1)])[:10], "truncated in its header"),
        (make_file([make_note(0, 1)], [make_note(0, 1)])[:-3], "truncated in track 2"),
        (make_file([make_note(0, 1)], division=0), "defines no tick length"),
        (make_file([[(0, b"\x3c\x40")]]), "track 1: the event at byte 22 has no status byte"),
        (make_file([[(0, b"\xff\1\x7f")]]), "is incomplete"),
        (make_file([make_note(2**27, 2**27 + 1)], division=1), "1,000,000 bars"),
    ],
    ids=range(7),
)
def test_parse_midi_raises_when_file_is_invalid(data, cause):
    with pytest.raises(ReadError, match=cause):
        midi.parse_midi(data)


def test_parse_midi_raises_above_note_limit(monkeypatch):
    monkeypatch.setattr(chunks, "MAX_NOTES", 1)
    with pytest.raises(ReadError, match="limit of 1 notes"):
        midi.parse_midi(make_file([make_note(0, 1), make_note(1, 2)]))


def make_played_melody(offset):
    """Return events with exact onsets and free durations, and the intended onsets."""
    generator, onsets = random.Random(0), [0]
    for _ in range(99):
        onsets.append(onsets[-1] + generator.choice([120, 240, 480]))
    starts = [480 + onset + offset for onset in onsets]
    events = [make_note(start, start + generator.randint(45, 115)) for start in starts]
    return events, [1 + Fraction(onset, 480) for onset in onsets]


@pytest.mark.parametrize("offset", [0, 15, 40, 53, -40])
def test_free_durations_are_quantised_when_onsets_are_on_displaced_grid(format_notes, offset):
    events, onsets = make_played_melody(offset)
    assert format_notes(make_file(events)) == " ".join(f"{onset}:1/4" for onset in onsets)


def test_grid_offset_is_removed_from_all_parts(format_notes):
    data = make_file([make_note(520, 1000)], make_played_melody(40)[0])
    assert format_notes(data).split()[:2] == ["1:1", "1:1/4"]


def test_fixed_articulation_does_not_count_as_performance():
    events = [make_note(960 * n, 960 * n + (67, 137, 283, 571)[n % 4]) for n in range(100)]
    assert midi.parse_midi(make_file(events))[0].warnings == []


def make_system_exclusive(text, tick=0):
    data = bytes.fromhex(text + "f7")
    return [(tick, bytes([0xF0, len(data)]) + data)]


def make_bank_select(channel, bank, tick=0):
    return [(tick, bytes([0xB0 | channel, 0, bank]))]


@pytest.mark.parametrize(
    ("setup", "expected_channels"),
    [
        ([], "0 0 10 10"),
        ([make_system_exclusive("41104212401a15020f")], "0 0"),  # GS: part 11 is rhythm
        ([make_system_exclusive("411042124011150119")], "10 10"),  # GS: part 1 is rhythm
        ([make_system_exclusive("41104212401015001b")], "0 0 9 9 10 10"),  # GS: part 10 is not
        ([make_system_exclusive("43104c080a0702")], "0 0"),  # XG part mode
        ([make_bank_select(10, 120)], "0 0"),  # GM2 rhythm bank
        ([make_bank_select(10, 120, tick=480)], "0 0 10"),
        ([make_bank_select(9, 121)], "0 0 9 9 10 10"),
        ([make_bank_select(10, 127)], "0 0 10 10"),  # melodic in GS
        ([make_system_exclusive("43104c00007e00"), make_bank_select(10, 127)], "0 0"),
        ([make_meta(chunks.PORT, b"\1"), make_bank_select(10, 120)], "0 0 10 10"),
    ],
)
def test_drum_channels_follow_gm2_gs_and_xg_messages(format_notes, setup, expected_channels):
    events = [
        make_note(start, start + 480, 60 + channel, channel)
        for channel in (0, 9, 10)
        for start in (0, 480)
    ]
    actual = format_notes(make_file(setup, events), "{midi}").split()
    assert " ".join(str(int(number) - 60) for number in actual) == expected_channels


FIRST, SECOND = [make_note(0, 480, 60)], [make_note(0, 480, 62)]
TWO_TRACKS = make_file(FIRST, SECOND)


@pytest.mark.parametrize(
    ("data", "warning"),
    [
        (TWO_TRACKS[:10] + b"\0\5" + TWO_TRACKS[12:], "declares 5 tracks, but 2 exist"),
        (TWO_TRACKS[:10] + b"\0\3" + TWO_TRACKS[12:] + b"\x1a" * 9, "declares 3 tracks"),
        (TWO_TRACKS[:21] + b"\5" + TWO_TRACKS[22:], "the length of track 1 is wrong"),
        (TWO_TRACKS[:19] + b"\5" + TWO_TRACKS[20:], "the length of track 1 is wrong"),
        (make_file([*FIRST, [(480, b"\xf4")]], SECOND), "ignored the rest of the track"),
        (make_file([*FIRST, make_note(0, 480, 200)], SECOND), "pitch above 127"),
        (TWO_TRACKS[:14] + b"\0\0" + TWO_TRACKS[14:], "skipped invalid bytes before track 1"),
    ],
    ids=range(7),
)
def test_local_flaw_gives_warning_and_keeps_other_notes(format_notes, data, warning):
    assert format_notes(data, "{onset}:{duration}:{midi}") == "0:1:60 0:1:62"
    assert warning in midi.parse_midi(data)[0].warnings[0]


def test_parse_midi_sets_part_names_and_programs():
    (score,) = midi.parse_midi(
        make_file(
            [make_meta(chunks.TRACK_NAME, b"Song"), [(0, b"\xc1\x20")]],
            [make_meta(chunks.TRACK_NAME, b"Flute\0"), [(0, b"\xc0\x49"), (9, b"\xc0\1")], *FIRST],
            [make_meta(chunks.INSTRUMENT_NAME, b"Bass"), make_note(0, 480, channel=1)],
            [make_note(0, 480, channel=2)],
        )
    )
    assert (score.part_names, score.part_programs) == ({1: "Flute", 2: "Bass"}, {1: 73, 2: 32})


@pytest.mark.parametrize("requested_encoding", [None, "cp932"])
def test_title_is_decoded_from_shift_jis(requested_encoding):
    data = make_file([make_meta(chunks.TRACK_NAME, "荒城の月".encode("cp932")), *FIRST])
    (score,) = midi.parse_midi(data, requested_encoding)
    assert (score.title, score.encoding) == ("荒城の月", "cp932")
