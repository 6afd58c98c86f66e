"""Loops for the melody model's features.

Each fills `output`, of shape `(feature_count, note_count)`, with values of the order of 1.
The other arguments are columns of `WorkNotes` and `NoteLinks`, and attributes of `NoteGroups`.
"""

import math

from notegram.array_types import BoolArray, FloatArray, IntArray
from notegram.music.note_graph import Float32Array
from notegram.music.note_kernel import NoteKernel


@NoteKernel
def fill_sizes(
    onset: IntArray,
    duration: IntArray,
    unit: int,
    previous: IntArray,
    following: IntArray,
    onset_index: IntArray,
    end_index: IntArray,
    attack_bounds: IntArray,
    doubling_bounds: IntArray,
    output: Float32Array,
) -> None:
    """Write counts, and times in multiples of `unit`; the caller takes their logarithms."""
    for row in range(len(onset)):
        output[0, row] = max(min(duration[row] / unit, 64.0), 1 / 8)
        output[1, row] = min(1 + (onset[row] - onset[previous[row]]) / unit, 64.0)
        output[2, row] = min(1 + (onset[following[row]] - onset[row]) / unit, 64.0)
        output[3, row] = end_index[row] - onset_index[row]
        output[4, row] = attack_bounds[1, row] - attack_bounds[0, row]
        output[5, row] = doubling_bounds[1, row] - doubling_bounds[0, row]


@NoteKernel
def fill_top_pitches(
    midi: IntArray, onset_index: IntArray, end_index: IntArray, pitches: IntArray
) -> None:
    """Update the four rows of `pitches`, which has a column for each onset and one more.

    They are the lowest attack, the highest attack, the highest held note, and the sum of the
    highest pitch that sounds at each earlier onset.
    """
    for row in range(len(midi)):
        pitch, start = midi[row], onset_index[row]
        pitches[0, start] = min(pitches[0, start], pitch)
        pitches[1, start] = max(pitches[1, start], pitch)
        for index in range(start + 1, end_index[row]):
            pitches[2, index] = max(pitches[2, index], pitch)
    for index in range(pitches.shape[1] - 1):
        pitches[3, index + 1] = pitches[3, index] + max(pitches[1, index], pitches[2, index])


@NoteKernel
def fill_height_features(
    midi: IntArray, onset_index: IntArray, pitches: IntArray, output: Float32Array
) -> None:
    """Compare each pitch with the `pitches` of `fill_top_pitches`."""
    for row in range(len(midi)):
        pitch, index = midi[row], onset_index[row]
        below_highest, above_lowest = pitches[1, index] - pitch, pitch - pitches[0, index]
        output[0, row] = (pitch - 66) * (1 / 12)
        output[1, row] = min(below_highest, 36) * (1 / 12)
        output[2, row] = below_highest == 0
        output[3, row] = below_highest % 12 == 0
        output[4, row] = min(above_lowest, 36) * (1 / 12)
        output[5, row] = above_lowest % 12 == 0
        output[6, row] = min(max(pitches[2, index] - pitch, -12), 12) / 8
        for feature in range(7, 10):
            radius = 4 << 3 * (feature - 7)  # 4, 32 and 256 onsets
            start, stop = max(index - radius, 0), min(index + radius + 1, pitches.shape[1] - 1)
            mean_highest = (pitches[3, stop] - pitches[3, start]) / (stop - start)
            output[feature, row] = min(max(pitch - mean_highest, -24.0), 24.0) / 8


@NoteKernel
def fill_chord_features(
    midi: IntArray,
    is_top_line: BoolArray,
    chord_bounds: IntArray,
    previous: IntArray,
    output: Float32Array,
) -> None:
    """Describe each note's position in its part's chord, and whether it repeats two notes later."""
    for row in range(len(midi)):
        pitch, lowest, highest = midi[row], chord_bounds[0, row], chord_bounds[1, row] - 1
        output[0, row] = min(highest - row, 3)
        output[1, row] = min(highest - lowest, 4) / 2
        output[2, row] = min(midi[highest] - pitch, 24) / 8
        output[3, row] = min(pitch - midi[max(row - 1, lowest)], 24) / 8
        output[4, row] = midi[previous[previous[row]]] == pitch
        output[5, row] = is_top_line[row]


@NoteKernel
def fill_rhythm_features(
    onset: IntArray,
    duration: IntArray,
    log_duration: Float32Array,
    previous: IntArray,
    following: IntArray,
    output: Float32Array,
) -> None:
    """Compare each duration with those of its stream's neighbours, and with the gaps to them."""
    for row in range(len(onset)):
        before, after = previous[row], following[row]
        gap_before, gap_after = onset[row] - onset[before], onset[after] - onset[row]
        output[0, row] = min(max(2.0 * (log_duration[row] - log_duration[before]), -3.0), 3.0)
        output[1, row] = min(max(2.0 * (log_duration[row] - log_duration[after]), -3.0), 3.0)
        output[2, row] = gap_before == gap_after
        output[3, row] = gap_before > duration[before]
        output[4, row] = gap_after > duration[row]
        output[5, row] = gap_after < duration[row]


@NoteKernel
def fill_interval_features(intervals: IntArray, output: Float32Array) -> None:
    """Give each interval's direction and size, and whether it is a unison, a step or a third."""
    for row in range(len(intervals)):
        size = abs(intervals[row])
        output[0, row] = min(max(intervals[row], -12), 12) * (1 / 6)
        output[1, row] = min(size, 25) / 8
        output[2, row] = size == 0
        output[3, row] = (size + 1) >> 1 == 1
        output[4, row] = (size + 1) >> 1 == 2


@NoteKernel
def fill_doubling_features(
    midi: IntArray,
    log_duration: Float32Array,
    duration_sums: FloatArray,
    onset_index: IntArray,
    attack_bounds: IntArray,
    doubling_order: IntArray,
    doubling_bounds: IntArray,
    output: Float32Array,
) -> None:
    """Compare each note with those at its onset, whose `log_duration` sums to `duration_sums`."""
    for row in range(len(midi)):
        start, stop = doubling_bounds[0, row], doubling_bounds[1, row]
        scale = 1 / (attack_bounds[1, row] - attack_bounds[0, row])
        output[0, row] = (stop - start) * scale
        output[1, row] = midi[doubling_order[start]] != midi[doubling_order[stop - 1]]
        output[2, row] = 2 * (log_duration[row] - duration_sums[onset_index[row]] * scale)


@NoteKernel
def fill_part_features(
    midi: IntArray,
    is_top_line: BoolArray,
    family: IntArray,
    offsets: IntArray,
    means: FloatArray,
    output: Float32Array,
) -> None:
    """Write the register, density and instrument family of each note's part, and a constant 1.

    `means` is a zeroed buffer of shape `(2, part_count)`.
    """
    part_count, max_pitch = len(offsets) - 1, -math.inf
    for part in range(part_count):
        pitch_sum = top_line_count = 0
        for row in range(offsets[part], offsets[part + 1]):
            pitch_sum += midi[row]
            top_line_count += is_top_line[row]
        size = offsets[part + 1] - offsets[part]
        means[0, part], means[1, part] = pitch_sum / size, top_line_count / size
        max_pitch = max(max_pitch, means[0, part])
    for part in range(part_count):
        start, stop, mean_pitch = offsets[part], offsets[part + 1], means[0, part]
        is_highest_of_family = True
        for other in range(part_count):
            if family[offsets[other]] == family[start] and means[0, other] > mean_pitch:
                is_highest_of_family = False
        values = (
            (mean_pitch - max_pitch) / 12,
            1.0 * is_highest_of_family,
            min(max(math.log2((stop - start) * part_count / len(midi)), -4.0), 4.0) / 2,
            means[1, part],
            min(math.log2(part_count), 5.0) / 2,
            1.0 * (part_count == 1),
            1.0,
        )
        for row in range(start, stop):
            output[0, row] = (midi[row] - mean_pitch) / 8
        for feature in range(len(output) - 1):
            is_family = feature - len(values) == family[start]
            value = values[feature] if feature < len(values) else 1.0 * is_family
            columns = output[feature + 1, start:stop]
            for index in range(len(columns)):
                columns[index] = value
