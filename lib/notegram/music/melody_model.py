"""The melody model: two small graph neural networks.

`python -m bench.melody_training` writes the weights.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from notegram.array_types import FloatArray, IntArray
from notegram.music.melody_context import compute_line_context
from notegram.music.melody_features import compute_features, find_neighborhoods, link_notes
from notegram.music.melody_network import run_network
from notegram.music.note_graph import Float32Array, NoteGraph, WorkNotes

WEIGHTS_PATH = Path(__file__).with_name("melody_weights.npz")
BLOCK_SIZE = 6000
"""The number of notes that the network sees at once, which bounds its memory."""
NETWORK_NAMES = ("few parts", "ensemble")
"""The first is larger and has more features, to find a melody that shares its part with others.

The second is several times faster, so it also screens the works with two or three parts.
"""


class Prediction(NamedTuple):
    note_probabilities: FloatArray
    """Each note's probability of being in the melody, or of doubling it."""
    melody_part_probability: float
    """The probability that the melody is the whole top line of one part."""


@cache
def load_weights(network_name: str) -> list[Float32Array]:
    """Return the layers of a network: the `weights` of `run_network`."""
    with np.load(WEIGHTS_PATH) as stored:
        names = [name for name in stored.files if name.startswith(network_name)]
        return [stored[name].astype(np.float32) for name in sorted(names)]


def build_graph(notes: WorkNotes, divisions: int, network_name: str) -> NoteGraph:
    """Return the input of one of `NETWORK_NAMES` for at least one note."""
    links = link_notes(notes)
    features, neighborhoods = compute_features(notes, links), find_neighborhoods(notes, links)
    if network_name == "few parts":
        line_features, line_neighborhoods = compute_line_context(notes, links, divisions)
        features = np.concatenate([features, line_features])
        neighborhoods += line_neighborhoods
    return NoteGraph(features, neighborhoods)


def predict_melody(notes: WorkNotes, divisions: int, network_name: str) -> Prediction:
    """Run one of `NETWORK_NAMES` over passages of up to `BLOCK_SIZE` notes.

    Args:
        notes: At least one note.
        divisions: The ticks per quarter note.
        network_name: The network.
    """
    logits = np.empty((2, len(notes.onset)), np.float32)
    for rows in _split_passages(notes.onset):
        graph = build_graph(notes.take_rows(rows), divisions, network_name)
        logits[:, rows] = run_network(graph, load_weights(network_name))[-1].T[:2]
    probabilities = 1 / (1 + np.exp(-logits.clip(-30, 30)))
    return Prediction(
        probabilities[0].astype(np.float64), float(probabilities[1].sum()) / len(notes.onset)
    )


def _split_passages(onset: IntArray) -> list[np.ndarray] | list[slice]:
    """Return the ascending rows of each of the fewest consecutive passages of equal size."""
    if len(onset) <= BLOCK_SIZE:
        return [slice(None)]
    passages = np.array_split(onset.argsort(kind="stable"), -(-len(onset) // BLOCK_SIZE))
    return [np.sort(rows.astype(np.int32)) for rows in passages]  # int32 sorts faster
