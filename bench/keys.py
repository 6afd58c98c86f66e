"""The accuracy of key estimation with the stated key hidden, compared with music21's profiles.

`python -m bench.keys` evaluates on the held-out half of the files. `--fit` first refits
`key_weights.json` on the training half.
"""

import csv
import json
import re
import sys
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from music21.analysis import discrete
from scipy.optimize import minimize
from scipy.special import logsumexp

from bench.timing import get_data_directory, get_music21_directory, select_held_out
from notegram.array_types import BoolArray, IntArray
from notegram.errors import ReadError
from notegram.music import key_finding, key_names, keys, pitch
from notegram.music.key_finding import FEATURE_SCALE, FEATURES, MODES, TEXTURES, SegmentNotes
from notegram.music.score import Score
from notegram.music.score_batch import batch_scores
from notegram.readers import formats

PROFILES = (
    discrete.KrumhanslSchmuckler,
    discrete.AardenEssen,
    discrete.BellmanBudge,
    discrete.TemperleyKostkaPayne,
    discrete.SimpleWeights,
)
LABEL_NOISE = 0.003
"""The prior odds of each other key against the stated one, since files often state a wrong key."""
POP_WEIGHT = 12
"""The weight of the pop songs, relative to one other corpus, for MIDI without a signature."""
SONG_PENALTIES = [0.05 if degree in (0, 7) else 0.2 for degree in range(12)]
"""Ridge penalties per unit of variance, cross-validated; lower for the tonic and the dominant."""
BASIC_FEATURE_COUNT = FEATURES.index("first half")


@dataclass(frozen=True)
class Corpus:
    name: str
    paths: list[Path]
    label_type: str
    """Which part of the stated key is reliable: `key`, `tonic` or `signature`."""


@dataclass(frozen=True)
class LabelledSegments:
    """Key segments with two masks over the keys, each of shape `(segment_count, 24)`."""

    notes: SegmentNotes
    is_correct: BoolArray
    matches_signature: BoolArray

    def filter_segments(self, mask: BoolArray) -> LabelledSegments:
        return LabelledSegments(
            self.notes.filter_segments(mask), self.is_correct[mask], self.matches_signature[mask]
        )


def list_european_essen_files() -> list[Path]:
    paths = get_music21_directory().glob("essenFolksong/*.abc")
    return [path for path in paths if not path.name.startswith(("han", "test"))]


def list_corpora() -> list[Corpus]:
    bundled, data = get_music21_directory(), get_data_directory()
    collections = ("oneills1850", "ryansMammoth", "airdsAirs")
    fiddle_paths = [path for name in collections for path in bundled.glob(f"{name}/*.abc")]
    return [
        Corpus("Essen tunes", list_european_essen_files(), "tonic"),
        Corpus("Bach chorales", list(bundled.glob("bach/bwv*.mxl")), "key"),
        Corpus("Fiddle tunes", fiddle_paths, "key"),
        Corpus("Hymns", list(data.glob("hymns/**/*.abc")), "key"),
        Corpus("Lieder", list(data.glob("lieder/**/*.mxl")), "signature"),
        Corpus("Beethoven", list(data.glob("beethoven/**/*.mxl")), "signature"),
    ]


def read_scores(paths: Iterable[Path]) -> Iterator[Score]:
    for path in paths:
        try:
            pieces = formats.parse_file(path.read_bytes(), formats.get_format(path.name) or "")
        except ReadError as error:
            print(f"{path.name}: {error}", file=sys.stderr)
            continue
        yield from (piece for piece in pieces if isinstance(piece, Score) and not piece.error)


def read_annotated_scores(directory_name: str, archive_name: str) -> dict[str, tuple[Score, str]]:
    """Return each file of an archive with its first key in the directory's `keys.csv`."""
    directory, annotations = get_data_directory() / directory_name, dict[str, str]()
    for row in csv.DictReader((directory / "keys.csv").read_text().splitlines()):
        annotations.setdefault(row["file"], row["key"])
    scores = {}
    with zipfile.ZipFile(directory / archive_name) as archive:
        for name, key in annotations.items():
            (score,) = formats.parse_file(archive.read(name), formats.get_format(name) or "")
            assert isinstance(score, Score)
            scores[name] = score, key
    return scores


def read_pop_songs(held_out: bool) -> tuple[list[Score], IntArray]:
    """Return one half of the pop songs, and their opening keys as indices from 0 to 23."""
    songs = read_annotated_scores("pop", "songs.zip")
    held_out_paths = set(select_held_out(map(Path, songs)))
    selected = [song for name, song in songs.items() if (Path(name) in held_out_paths) == held_out]
    labels = [_get_key_index(key.partition(":")[0], key.endswith("min")) for _, key in selected]
    return [score for score, _ in selected], np.array(labels)


def read_piano_pieces() -> tuple[list[Score], IntArray]:
    """Return the piano pieces, which are never used for fitting, and their key indices."""
    pieces = read_annotated_scores("piano", "scores.zip").values()
    labels = [_get_key_index(key, key[0].islower()) for _, key in pieces]
    return [score for score, _ in pieces], np.array(labels)


def _get_key_index(tonic_name: str, is_minor: bool) -> int:
    return pitch.get_pitch_class(key_names.parse_tonic(tonic_name)) + 12 * is_minor


def label_opening_segments(scores: list[Score], labels: IntArray) -> LabelledSegments:
    """Return the first segment of each of `scores`, with its key index from `labels`."""
    (batch,) = batch_scores(scores)
    segments = batch.stated_keys
    is_first = np.isin(np.arange(len(segments.tonic)), segments.first_segment)
    is_correct = np.arange(24) == labels[:, None]
    return LabelledSegments(batch.segment_notes.filter_segments(is_first), is_correct, is_correct)


def mark_correct_opening_keys(scores: list[Score], labels: IntArray) -> BoolArray:
    """Return whether the opening key that ingest gives each of `scores` matches its label."""
    (batch,) = batch_scores(scores)
    segments = batch.resolved_keys
    tonic, mode = segments.tonic[segments.first_segment], segments.mode[segments.first_segment]
    return pitch.get_pitch_class(tonic) + 12 * mode == labels


def disable_key_checks(score: Score) -> Score:
    """Mark default majors as declared, so that no label is derived from the notes."""
    return replace(score, keys=[key._replace(by_default=False) for key in score.keys])


def label_segments(scores: Iterable[Score], label_type: str) -> LabelledSegments:
    """Return the major and minor segments of `scores` that state a label of `label_type`."""
    (batch,) = batch_scores(list(scores))
    segments, notes = batch.resolved_keys, batch.segment_notes
    tonic = pitch.get_pitch_class(segments.tonic)[:, None]
    is_minor = segments.mode[:, None] == keys.MINOR
    candidates = np.arange(24)
    major_tonic = (tonic + 3 * is_minor) % 12
    masks = {
        "key": candidates == tonic + 12 * is_minor,
        "tonic": candidates % 12 == tonic,
        "signature": (candidates == major_tonic) | (candidates == 12 + (major_tonic + 9) % 12),
    }
    has_label = (
        (segments.source < (keys.INFERRED if label_type == "signature" else keys.SIGNATURE))
        & (segments.mode <= keys.MINOR)
        & notes.count_pitch_classes().any(axis=1)
    )
    return LabelledSegments(notes, masks[label_type], masks["signature"]).filter_segments(has_label)


def take_first_halves(segments: LabelledSegments) -> LabelledSegments:
    """Return the first half of each segment whose bass ends on a tonic of its signature.

    That tonic becomes the label. The halves represent segments without a final cadence.
    """
    notes = segments.notes
    last_bass = key_finding.get_last_bass_pitch_class(notes)
    is_correct = segments.is_correct & (np.arange(24) % 12 == last_bass[:, None])
    start = notes.reduce_segments(np.minimum, notes.onset)
    end = notes.reduce_segments(np.maximum, notes.onset)
    halves = notes.take_rows((2 * notes.onset <= (start + end)[notes.segment]).nonzero()[0])
    labelled = LabelledSegments(halves, is_correct, segments.matches_signature)
    return labelled.filter_segments(is_correct.any(axis=1))


def fit_weights() -> None:
    """Fit a softmax over the 24 keys for each texture, with equal weight for each corpus."""
    datasets = []
    for corpus in list_corpora():
        training_paths = sorted(set(corpus.paths) - set(select_held_out(corpus.paths)))
        label_type = corpus.label_type.replace("tonic", "key")
        datasets.append(label_segments(read_scores(training_paths), label_type))
        if label_type == "signature":
            datasets.append(take_first_halves(datasets[-1]))
    songs, song_keys = read_pop_songs(held_out=False)
    datasets.append(label_opening_segments(songs, song_keys))
    is_correct = np.concatenate([dataset.is_correct for dataset in datasets])
    sizes = np.array([len(dataset.is_correct) for dataset in datasets])
    is_pop = np.arange(sizes.sum()) >= sizes[:-1].sum()
    sample_weights = (1 / sizes).repeat(sizes) * np.where(is_pop, POP_WEIGHT, 1)
    is_single_line = np.concatenate([key_finding.mark_single_lines(d.notes) for d in datasets])
    stored = {}
    # Polyphonic scores are few, so their weights are also fitted on the single lines.
    masks = ~is_pop, is_single_line & ~is_pop, ~is_single_line
    for texture, mask in zip(TEXTURES, masks, strict=True):
        by_dataset = [key_finding.extract_key_features(d.notes, texture) for d in datasets]
        features = np.concatenate(by_dataset) / FEATURE_SCALE
        if texture == TEXTURES[-1]:
            penalties = _estimate_song_penalties(features[is_pop], song_keys)
        else:
            penalties = _get_ridge_penalties(texture)
        weights = _fit_softmax(
            features[mask],
            is_correct[mask],
            sample_weights[mask] / sample_weights[mask].sum(),
            penalties,
        )
        integer_weights = np.rint(weights * key_finding.WEIGHT_SCALE).astype(int).tolist()
        stored[texture] = {
            mode: dict(zip(FEATURES[: len(penalties)], mode_weights, strict=True))
            for mode, mode_weights in zip(MODES, integer_weights, strict=True)
        }
    one_feature_per_line = re.sub(r"\s+(?=[-\d\]])", " ", json.dumps(stored, indent=1))
    key_finding.WEIGHTS_PATH.write_text(one_feature_per_line + "\n")
    key_finding.load_weights.cache_clear()
    key_finding.load_count_weights.cache_clear()


def _get_ridge_penalties(texture: str) -> np.ndarray:
    """Return penalties, shape `(BASIC_FEATURE_COUNT, 12)`, cross-validated on the training half."""
    # Longer pieces modulate, so one bar or one note is weaker evidence in them than in a tune.
    bar, tonic, other_degree = (1e-3, 1e-3, 0.1) if texture == "single line" else (3e-3, 0.05, 0.25)
    penalties = np.full((BASIC_FEATURE_COUNT, 12), bar)
    penalties[[FEATURES.index("duration"), FEATURES.index("presence")]] = 6e-5
    # A single note is strong evidence if it is the tonic, and weak evidence otherwise.
    is_single_note = [name.endswith("note") for name in FEATURES[:BASIC_FEATURE_COUNT]]
    penalties[is_single_note] = [tonic] + [other_degree] * 11
    return penalties


def _estimate_song_penalties(features: np.ndarray, labels: IntArray) -> np.ndarray:
    """Return penalties in proportion to each feature's variance among songs of one signature."""
    major_tonics = (labels + 3 * (labels >= 12)) % 12
    centred = features - features.mean(axis=2, keepdims=True)
    transposed = [
        np.roll(song, -tonic, 1) for song, tonic in zip(centred, major_tonics, strict=True)
    ]
    return np.outer(np.var(transposed, axis=0).mean(axis=1), SONG_PENALTIES)


def _fit_softmax(
    features: np.ndarray, is_correct: BoolArray, sample_weights: np.ndarray, penalties: np.ndarray
) -> np.ndarray:
    shape = (len(MODES), *penalties.shape)
    features = features.reshape(len(features), -1)
    weight_indices = key_finding.expand_to_all_keys(np.arange(np.prod(shape)).reshape(shape))
    ridge = np.broadcast_to(penalties, shape).ravel()

    def compute_loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = features @ weights[weight_indices]
        label_logits = logits + np.where(is_correct, 0, np.log(LABEL_NOISE))
        total, label_total = logsumexp(logits, axis=1), logsumexp(label_logits, axis=1)
        errors = np.exp(logits - total[:, None]) - np.exp(label_logits - label_total[:, None])
        matrix_gradient = features.T @ (errors * sample_weights[:, None])
        gradient = np.bincount(weight_indices.ravel(), matrix_gradient.ravel())
        loss = sample_weights @ (total - label_total) + ridge @ weights**2 / 2
        return loss, gradient + ridge * weights

    result = minimize(compute_loss, np.zeros(len(ridge)), jac=True, method="L-BFGS-B")
    return result.x.reshape(shape)


def score_keys_by_profile(profile: type, notes: SegmentNotes) -> np.ndarray:
    """Correlate each segment's pitch-class durations with `profile`, as music21 does."""
    weights = np.array([[profile().getWeights(mode)] for mode in MODES], float)
    weights -= weights.mean(axis=2, keepdims=True)
    weights /= np.linalg.norm(weights, axis=2, keepdims=True)
    durations = notes.count_pitch_classes(weights=notes.duration)
    return durations @ key_finding.expand_to_all_keys(weights)


def compute_accuracies(
    segments: LabelledSegments, is_candidate: BoolArray | bool = True
) -> list[float]:
    """Return the accuracy of the model and of each of `PROFILES`, among the candidate keys."""
    all_scores = [key_finding.score_keys(segments.notes)]
    all_scores += [score_keys_by_profile(profile, segments.notes) for profile in PROFILES]
    predictions = [np.where(is_candidate, scores, -np.inf).argmax(axis=1) for scores in all_scores]
    return [segments.is_correct[np.arange(len(best)), best].mean() for best in predictions]


def list_evaluations(
    corpus: Corpus,
) -> Iterator[tuple[str, str, LabelledSegments, BoolArray | bool]]:
    """Yield the label's name, what is hidden, the segments and the mask of candidate keys."""
    scores = list(read_scores(select_held_out(corpus.paths)))
    stated = label_segments(map(disable_key_checks, scores), corpus.label_type)
    yield f"stated {corpus.label_type}", "key", stated, True
    if corpus.label_type == "key":
        checked = label_segments(scores, corpus.label_type)
        if corpus.name == "Bach chorales":
            is_uncorrected = (stated.is_correct == checked.is_correct).all(axis=1)
            yield (
                "stated key, if not corrected",
                "key",
                stated.filter_segments(is_uncorrected),
                True,
            )
        yield "checked key", "key", checked, True
        yield "checked key", "mode", checked, checked.matches_signature
    if corpus.label_type == "signature":
        halves = take_first_halves(stated)
        yield "last bass note", "mode and second half", halves, halves.matches_signature


def print_accuracy_table() -> None:
    headers = ["Corpus", "Hidden", "Label", "Segments", "notegram"]
    print(f"| {' | '.join(headers + [profile.__name__ for profile in PROFILES])} |")
    print("|---" * (len(headers) + len(PROFILES)) + "|")
    for corpus in list_corpora():
        for label, hidden, segments, is_candidate in list_evaluations(corpus):
            cells = [corpus.name, hidden, label, f"{len(segments.is_correct):,}"]
            cells += [f"{accuracy:.1%}" for accuracy in compute_accuracies(segments, is_candidate)]
            print(f"| {' | '.join(cells)} |")


def print_opening_key_table() -> None:
    print("\n| Corpus | Works | Correct | Major works | Minor works |\n|---|---|---|---|---|")
    corpora = {"Piano": read_piano_pieces(), "Pop, held out": read_pop_songs(held_out=True)}
    for name, (scores, labels) in corpora.items():
        is_correct = mark_correct_opening_keys(scores, labels)
        subsets = is_correct, is_correct[labels < 12], is_correct[labels >= 12]
        print(f"| {name} | {len(labels)} | {' | '.join(f'{s.mean():.1%}' for s in subsets)} |")


if __name__ == "__main__":
    if "--fit" in sys.argv:
        fit_weights()
    print_accuracy_table()
    print_opening_key_table()
