"""The in-process executor beside Spark on small inputs, and beside plain Python."""

import math
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import notegram
from bench.timing import (
    NOTEGRAM_COMMAND,
    Measurement,
    get_music21_directory,
    measure_interleaved,
    run_command,
    run_with_new_output,
)

_TUNE_COUNT = 200
_TOKEN_COUNT = 300_000
_MAX_ORDER, _SHUFFLE_COUNT = 4, 10  # the defaults of `compute_entropy`


def run_benchmarks() -> Iterator[Measurement]:
    with TemporaryDirectory() as scratch:
        yield from _measure_small_commands(Path(scratch))
    yield _measure_token_entropy()


def write_tune_files(directory: Path, tune_count: int) -> Path:
    """Write the first `tune_count` Essen children's songs, one per file, and return `directory`."""
    collection = (get_music21_directory() / "essenFolksong/kinder0.abc").read_bytes()
    directory.mkdir()
    for number, tune in enumerate(re.split(rb"(?m)^(?=X:)", collection)[1 : tune_count + 1]):
        (directory / f"{number:03}.abc").write_bytes(tune)
    return directory


def _measure_small_commands(scratch: Path) -> Iterator[Measurement]:
    tunes = write_tune_files(scratch / "tunes", _TUNE_COUNT)
    commands = {
        name: partial(run_with_new_output, scratch / "out", *NOTEGRAM_COMMAND, name, tunes)
        for name in ("entropy", "zipf", "surprisal")
    }
    commands["find"] = partial(run_command, *NOTEGRAM_COMMAND, "find", tunes, "C4 D4 E4")
    for name, command in commands.items():
        on_spark = partial(command, "--master", "local[*]")
        seconds, spark_seconds = measure_interleaved([command, on_spark], 2)
        task, label = f"`{name}`, from files to results", f"{_TUNE_COUNT} tunes"
        yield Measurement(task, label, seconds, "`--master 'local[*]'`", spark_seconds, 4, True)


def _measure_token_entropy() -> Measurement:
    sequences = _load_pitch_sequences()
    functions = [
        partial(notegram.compute_entropy, sequences),
        partial(_count_and_shuffle, sequences),
    ]
    seconds, peer_seconds = measure_interleaved(functions, 3)
    label = f"{sum(map(len, sequences)):,} tokens in {len(sequences):,} lists"
    peer = "`Counter` and `random.shuffle`"
    return Measurement("`compute_entropy`", label, seconds, peer, peer_seconds, 20)


def _load_pitch_sequences() -> list[list[str]]:
    """Return the pitch names of Essen tunes, up to about `_TOKEN_COUNT` in all."""
    sequences, token_count = [], 0
    for path in sorted(get_music21_directory().glob("essenFolksong/*.abc")):
        tunes = (
            notegram.read(path).group_by("work", use_threads=False).aggregate([("pitch", "list")])
        )
        for pitches in tunes["pitch_list"].to_pylist():
            if token_count < _TOKEN_COUNT:
                sequences.append(pitches)
                token_count += len(pitches)
    return sequences


def _count_and_shuffle(sequences: list[list[str]]) -> list[tuple[float, float]]:
    """Return each order's conditional entropy and its sampled baseline, without any interval."""
    rng, results = random.Random(0), []
    for order in range(1, _MAX_ORDER + 1):
        contexts_by_parent, targets_by_parent = defaultdict(list), defaultdict(list)
        for sequence in sequences:
            padded = ["*"] * order + sequence
            for index, target in enumerate(sequence):
                context = tuple(padded[index : index + order])
                contexts_by_parent[context[1:]].append(context)
                targets_by_parent[context[1:]].append(target)
        entropies = []
        for _ in range(1 + _SHUFFLE_COUNT):
            entropies.append(_compute_conditional_entropy(contexts_by_parent, targets_by_parent))
            for targets in targets_by_parent.values():
                rng.shuffle(targets)
        results.append((entropies[0], sum(entropies[1:]) / _SHUFFLE_COUNT))
    return results


def _compute_conditional_entropy(contexts_by_parent: dict, targets_by_parent: dict) -> float:
    bits = token_count = 0
    for parent, contexts in contexts_by_parent.items():
        context_counts = Counter(contexts)
        ngram_counts = Counter(zip(contexts, targets_by_parent[parent], strict=True))
        bits += sum(n * math.log2(context_counts[key[0]] / n) for key, n in ngram_counts.items())
        token_count += len(contexts)
    return bits / token_count
