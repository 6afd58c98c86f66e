"""Training passages for the melody model: excerpts, transposed and arranged for other forces."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import percentile_filter

from bench import melody_data
from bench.melody_data import Example
from notegram.array_types import BoolArray, FloatArray, IntArray
from notegram.music import melody, skyline
from notegram.music.instruments import FAMILIES
from notegram.music.note_graph import WorkNotes
from notegram.music.score_batch import batch_scores

MAX_NOTE_COUNT = 2400
OCTAVE_DOUBLING_TARGET = 0.9
"""Below 1, so that the decoder prefers the annotated octave."""
_STRING_FAMILIES = [FAMILIES.index(name) for name in ("violin", "viola", "low strings")]


@dataclass(frozen=True)
class Passage:
    notes: WorkNotes
    divisions: int
    target: FloatArray
    """Each note's probability of being in the melody."""
    melody_part: int | None
    """The part whose top line is the whole melody, if there is one."""
    is_countermelody: BoolArray

    @property
    def has_melody_part(self) -> bool:
        return self.melody_part is not None

    def take_rows(self, rows: np.ndarray) -> Passage:
        notes, is_countermelody = self.notes.take_rows(rows), self.is_countermelody[rows]
        return Passage(notes, self.divisions, self.target[rows], self.melody_part, is_countermelody)


def label_notes(example: Example, dataset_name: str) -> Passage:
    """Return the notes of `example`, from one of `melody_data.DATASETS`, with their targets."""
    (batch,) = batch_scores([example.score])
    notes = melody.get_work_notes(batch.notes.take_rows(batch.sounding_duration > 0), example.score)
    onset, melody_part = notes.onset / example.score.divisions, None
    target = 1.0 * (melody_data.match_reference(example, onset, notes.midi, 128) >= 0)
    if dataset_name == "Symphonies":
        is_doubling = melody_data.match_reference(example, onset, notes.midi, 12) >= 0
        target = np.maximum(target, OCTAVE_DOUBLING_TARGET * is_doubling)
    elif dataset_name != "Pop, one track":
        melody_part = int(np.bincount(notes.part, target).argmax())
        target *= notes.part == melody_part
    is_countermelody = np.zeros(len(target), np.bool_)
    if example.countermelody:
        matches = melody_data.match_reference(example.countermelody, onset, notes.midi, 128)
        is_countermelody = matches >= 0
    return Passage(notes, example.score.divisions, target, melody_part, is_countermelody)


def regroup_parts(passage: Passage, part: IntArray, melody_part: int | None = None) -> Passage:
    """Return `passage` with each note in a new unnamed `part`, and unisons in a part merged."""
    notes = passage.notes
    order = np.lexsort((-passage.target, notes.midi, notes.onset, part))
    keys = np.column_stack([part, notes.onset, notes.midi])[order]
    rows = order[np.append(True, np.diff(keys, axis=0).any(axis=1))]
    notes = notes._replace(part=part, family=np.zeros_like(part)).take_rows(rows)
    time = notes.part * (notes.onset + notes.duration).max() + notes.onset
    end = time + np.maximum(notes.duration - passage.divisions // 8, 1)
    notes = notes._replace(is_top_line=skyline.mark_highest_notes(time, end, notes.midi))
    return replace(passage.take_rows(rows), notes=notes, melody_part=melody_part)


def sample_passage(
    work: Passage, dataset_name: str, network_name: str, generator: np.random.Generator
) -> Passage:
    """Return a random excerpt of `work`, arranged for the part counts of one network."""
    onsets = np.sort(work.notes.onset)
    size = MAX_NOTE_COUNT if generator.random() < 0.93 else generator.integers(30, 300)
    first = np.clip(generator.integers(-size, len(onsets)), 0, max(len(onsets) - size, 0))
    start, end = onsets[first], onsets[min(first + size, len(onsets) - 1)]
    passage = work.take_rows((work.notes.onset >= start) & (work.notes.onset <= end))
    # The ensemble network also sees few parts, to decide whether the other network is needed.
    few_parts_probability = 0.04 if dataset_name == "Symphonies" else 0.6
    is_ensemble = network_name == "ensemble" and generator.random() > few_parts_probability
    arrange = _arrange_for_ensemble if is_ensemble else _arrange_for_few_parts
    passage = arrange(passage, dataset_name, generator)
    notes = passage.notes
    if dataset_name != "Symphonies" or not is_ensemble:
        if generator.random() < 0.3:
            notes.family[:] = FAMILIES.index("keyboard")
        if passage.has_melody_part and (notes.family.any() or generator.random() < 0.2):
            family = generator.choice(["melody", "melody", "unknown", "violin", "flute", "reed"])
            notes.family[notes.part == passage.melody_part] = FAMILIES.index(family)
    notes.midi[:] += generator.integers(-5, 6)
    return passage


def _arrange_for_ensemble(
    passage: Passage, dataset_name: str, generator: np.random.Generator
) -> Passage:
    notes = passage.notes
    if dataset_name == "Symphonies":
        is_string = np.isin(notes.family, _STRING_FAMILIES)
        if generator.random() < 0.12 and is_string.any():
            passage = passage.take_rows(is_string)
        if generator.random() < 0.25:
            passage.notes.family[:] = 0
        return passage
    if dataset_name == "Hymns and chorales" or passage.melody_part is None:
        return passage
    # A band: each accompanying part is split by register.
    boundaries = np.sort(generator.integers(45, 75, generator.integers(1, 4)))
    register = boundaries.searchsorted(notes.midi) * (notes.part != passage.melody_part)
    return regroup_parts(passage, notes.part * 4 + register, passage.melody_part * 4)


def _arrange_for_few_parts(
    passage: Passage, dataset_name: str, generator: np.random.Generator
) -> Passage:
    notes, choice = passage.notes, generator.random()
    if dataset_name == "Pop, one track":
        return _vary_song(passage, generator)
    if dataset_name == "Pop, shuffled tracks":
        return passage
    is_accompaniment = notes.part != passage.melody_part
    if dataset_name == "Lieder" and choice < 0.25 and is_accompaniment.any():
        # Solo piano has no annotations. The target is the top line, without the bass notes that
        # enter it while the right hand rests.
        piano = passage.take_rows(is_accompaniment)
        rows = np.flatnonzero(piano.notes.is_top_line & (piano.notes.part == piano.notes.part[0]))
        midi, target = piano.notes.midi[rows], np.zeros(len(piano.target))
        target[rows] = 0.9 * (midi > percentile_filter(midi, 70, size=13) - 12)
        return replace(piano, target=target, melody_part=None)
    if dataset_name == "Symphonies" or choice > 0.6:  # a keyboard reduction on one or two staves
        is_lower = (notes.midi < generator.integers(53, 65)) & (generator.random() < 0.6)
        return regroup_parts(passage, 1 + is_lower)
    return passage


def _vary_song(passage: Passage, generator: np.random.Generator) -> Passage:
    """Vary the octave and articulation of each line of a song in one part, and drop some notes."""
    notes, is_melody = passage.notes, passage.target > 0
    is_countermelody = passage.is_countermelody & ~is_melody
    step, is_changed = max(passage.divisions // 4, 1), False
    for mask, octave_probability in (
        (is_melody, 0.08),
        (is_countermelody, 0.3),
        (~is_melody & ~is_countermelody, 0.08),
    ):
        if generator.random() < octave_probability:
            notes.midi[mask] += 12 * generator.choice([-1, 1])
            is_changed = True
        if generator.random() < 0.2:
            scales = generator.lognormal(generator.normal(0, 0.25), 0.15, mask.sum())
            notes.duration[mask] = step * np.rint(notes.duration[mask] * scales / step).clip(min=1)
            is_changed = True
    is_kept = is_melody | (generator.random(len(is_melody)) > generator.random() ** 3 / 4)
    is_kept[0] = True
    passage = passage.take_rows(is_kept)
    if is_changed:
        passage = regroup_parts(passage, passage.notes.part)
    return replace(
        passage, divisions=int(passage.divisions * generator.choice([0.5, 2, *[1] * 10]))
    )
