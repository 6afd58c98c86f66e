"""Fits the shipped weights of `surprisal --model mixture`, and evaluates the models.

    python -m bench.mixture fit        writes lib/notegram/algorithms/mixture_weights.json
    python -m bench.mixture evaluate   prints the table in docs/surprisal.md

The evaluation collections are used for nothing else.
"""

import json
import sys
from tempfile import TemporaryDirectory

import numpy as np

import notegram
from bench.mixture_collections import Collection, load_collections
from bench.mixture_linear import fit_linear_weights
from notegram.algorithms import mixture, mixture_network
from notegram.algorithms.mixture_history import Float32Array
from notegram.algorithms.mixture_inputs import Examples, concatenate_examples
from notegram.algorithms.mixture_network import Weights

EVALUATION_SOURCES = [
    "music21:essenFolksong/kinder0.abc",
    "music21:bach",
    "music21:oneills1850",
    "music21:essenFolksong/han1.abc",
]
MODELS = {
    "ppm": {},
    "idyom": {"model": "idyom"},
    "idyom, three sources": {"model": "idyom", "viewpoint": "pitch,interval,scale_degree"},
    "mixture": {"model": "mixture"},
}
_NOTES_PER_COLLECTION = 30_000


def fit_weights(collections: list[Collection]) -> Weights:
    """Fit the linear model, and then the network, on cross-validated features."""
    linear = fit_linear_weights(collections)
    examples = concatenate_examples(
        [
            model.collect_examples(indices, linear, len(indices))
            for collection in collections
            for model, indices in collection.iterate_folds(_NOTES_PER_COLLECTION)
        ]
    )
    weights = initialize_weights(linear, examples)
    mixture_network.standardize_inputs(weights, examples)
    return mixture_network.train_network(weights, examples, 8, learning_rate=3e-3, decay=0.1)


def initialize_weights(linear: Float32Array, examples: Examples) -> Weights:
    """Return a random network that corrects nothing, with the input statistics of `examples`."""
    rng = np.random.default_rng(0)
    arrays = {name: np.zeros(shape) for name, shape in mixture_network.SHAPES.items()}
    for name in ("context", "first_context", "first", "second"):
        arrays[name] = rng.normal(0, 0.5 * len(arrays[name]) ** -0.5, arrays[name].shape)
    for name, values in (("candidate", examples.candidates), ("context", examples.contexts)):
        rows = values[::16].reshape(-1, values.shape[-1]).astype(np.float64)
        arrays[f"{name}_means"] = rows.mean(axis=0)
        arrays[f"{name}_scales"] = 1 / np.maximum(rows.std(axis=0), 0.4)
    arrays["linear"] = linear
    return Weights(*(values.astype(np.float32) for values in arrays.values()))


def write_weights(weights: Weights) -> None:
    """Write `weights` as JSON, one array to a line."""
    lines = [
        f'"{name}": {json.dumps(np.round(values, 4).tolist(), separators=(",", ":"))}'
        for name, values in weights.to_lists().items()
    ]
    mixture.WEIGHTS_PATH.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def print_evaluation() -> None:
    print(f"| Collection | Notes | {' | '.join(MODELS)} |")
    for source in EVALUATION_SOURCES:
        with TemporaryDirectory() as directory:
            corpus = notegram.ingest_corpus(source, directory)
            records = [
                notegram.compute_surprisal(corpus, **item).record for item in MODELS.values()
            ]
        means = " | ".join(f"{record['means']['ic']:.3f}" for record in records)
        print(f"| `{source}` | {records[0]['tokens']:,} | {means} |", flush=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["fit"]:
            write_weights(fit_weights(load_collections()))
        case ["evaluate"]:
            print_evaluation()
        case _:
            sys.exit(__doc__)
