"""`notegram surprisal`: each note's information content, and the entropy of its prediction."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from notegram.algorithms.folds import Folds
from notegram.algorithms.ppm import learns_scored_notes
from notegram.commands import surprisal_results, surprisal_tasks, surprisal_training
from notegram.commands.analysis import Analysis, AnalysisContext, TerminalWarning
from notegram.commands.melodies import count_melody_tokens, create_encoding, get_single_kind
from notegram.commands.melody_summary import summarize_melodies
from notegram.commands.runner import run_analysis
from notegram.commands.surprisal_training import MODEL_DIRECTORY, ModelHeader, StoredMelodies
from notegram.config import Surprisal
from notegram.corpus.manifest import Corpus
from notegram.corpus.selection import Selection
from notegram.errors import NotegramError
from notegram.music.encoding import Encoding
from notegram.report.html import Table
from notegram.report.melody import get_excerpts_path
from notegram.report.result_reader import StoredResult
from notegram.session import Engine
from notegram.stages import surprisal_models
from notegram.stages.surprisal_melodies import get_alphabet_arrays, merge_alphabets
from notegram.storage import filesystem
lazy from notegram.report import surprisal as surprisal_report
lazy from notegram.report.surprisal import findings as surprisal_findings

_EXCLUDED_KINDS = {"text": "a text, which has no melody"}
_MAX_BALANCED_WORK_COUNT = 20_000
_ONE_FOLD = Folds.from_equal_ranges(1)


def run(engine: Engine, corpus: Corpus, out: str, settings: Surprisal) -> dict[str, Any]:
    """Write the results to the directory `out`, and return their record in `run.json`."""
    return run_analysis(ANALYSIS, engine, corpus, out, settings)


def _compute_results(context: AnalysisContext, config: Surprisal) -> dict[str, Any]:
    header = None
    if config.load_model:
        config, header = _apply_saved_settings(context, config)
    config = surprisal_models.apply_model_defaults(config)
    target_viewpoint = surprisal_models.get_target_viewpoint(config)
    target_config = config.model_copy(update={"viewpoint": target_viewpoint})
    training_works = _select_training_works(context, target_config) if config.train else None
    selection = context.select_works(_EXCLUDED_KINDS, partial(count_melody_tokens, target_config))
    encoding = create_encoding(target_config, get_single_kind(selection))
    encoding = surprisal_models.adapt_encoding(config, encoding)

    context.engine.activity = "Encoding melodies"
    record: dict[str, Any] = {"settings": config.model_dump()}
    record |= summarize_melodies(context.results, "surprisal", selection, encoding)
    training, folds = None, _ONE_FOLD
    if training_works:
        _check_training(
            config, encoding, get_single_kind(training_works), training_works.token_count
        )
        directory = context.results.get_staging_uri("training_melodies")
        training = surprisal_training.stage_melodies(training_works, encoding, folds, directory)
        record["training"] = training_works.build_record()
    elif header:
        _check_training(config, encoding, header.kind, header.note_count)
        directory = filesystem.resolve_uri(str(config.load_model))
        training = surprisal_training.load_melodies(directory, header, encoding)
        record["saved_model"] = {"works_used": header.work_count}
    else:
        folds = _create_folds(selection, config.folds)
        record["folds"] = len(folds)
        note_count = selection.token_count
        task_size = note_count // min(len(folds), surprisal_tasks.MAX_FOLD_TASK_COUNT)
        surprisal_models.check_model_memory(config, note_count, task_size, config.model_memory)
    if training:
        entry = record["saved_model" if header else "training"]
        entry["scored_works_in_it"] = _count_overlapping_works(selection, training)
    return record | _predict_selection(context, config, encoding, selection, folds, training)


def _apply_saved_settings(
    context: AnalysisContext, config: Surprisal
) -> tuple[Surprisal, ModelHeader]:
    """Return `config` with the settings of the model that it loads, and that model's header."""
    directory = filesystem.resolve_uri(str(config.load_model))
    header = surprisal_training.read_model_header(directory)
    context.get_executor(header.note_count)
    # Publishing replaces the earlier results in the output directory, which may include the model.
    uris = directory, f"{context.results.output_directory}/{MODEL_DIRECTORY}"
    save_model = config.save_model or len(set(map(filesystem.resolve_links, uris))) == 1
    update = header.settings.model_dump() | {"save_model": save_model}
    if config.stores and header.settings.stores:
        del update["stores"]
    return config.model_copy(update=update), header


def _select_training_works(context: AnalysisContext, config: Surprisal) -> Selection:
    try:
        corpus = context.resolve_corpus(config.train, "train")
    except NotegramError as error:
        raise NotegramError(f"--train: {error}") from None
    sql_option = "--train-where" if config.train_where else None
    executor = context.get_executor(corpus.event_count, sql_option)
    # --key and --part describe only the scored works.
    config = config.model_copy(update={"where": config.train_where, "key": None, "part": None})
    try:
        training = Selection.from_corpus(
            executor,
            corpus,
            config,
            context.results.get_staging_uri("training"),
            _EXCLUDED_KINDS,
            partial(count_melody_tokens, config),
        )
        get_single_kind(training)
    except NotegramError as error:
        raise NotegramError(f"--train: {error}".replace("--where", "--train-where")) from None
    return training


def _check_training(config: Surprisal, encoding: Encoding, kind: str, note_count: int) -> None:
    """Raise if a training set of this `kind` and `note_count` cannot be used."""
    if kind != encoding.kind:
        raise NotegramError(
            f"the training works are of kind {kind}, and the scored works of kind {encoding.kind}"
        )
    surprisal_models.check_model_memory(config, note_count, 0, config.model_memory)


def _count_overlapping_works(selection: Selection, training: StoredMelodies) -> int:
    """Count the scored works that have the same notes as a training work."""
    fingerprints = selection.read_works(["fingerprint"]).collect_table()["fingerprint"]
    return pc.sum(pc.is_in(fingerprints, training.read_fingerprints(), skip_nulls=True)).as_py()


def _create_folds(selection: Selection, max_fold_count: int) -> Folds:
    """Balance the folds of a small selection, where equal key ranges could be empty."""
    if selection.work_count > _MAX_BALANCED_WORK_COUNT:
        return Folds.from_equal_ranges(max_fold_count)
    sample_keys = selection.read_works(["sample_key"]).collect_table()["sample_key"].to_numpy()
    return Folds.from_sample_keys(sample_keys, max_fold_count)


def _predict_selection(
    context: AnalysisContext,
    config: Surprisal,
    encoding: Encoding,
    selection: Selection,
    folds: Folds,
    training: StoredMelodies | None,
) -> dict[str, Any]:
    """Predict `selection` from `training`, or by cross-validation, and write all results."""
    results = context.results
    scored_directory = results.get_staging_uri("scored_melodies")
    scored = surprisal_training.stage_melodies(selection, encoding, folds, scored_directory)
    vocabularies = merge_alphabets(item.alphabets for item in (scored, training) if item)
    if config.distributions:
        surprisal_results.check_distribution_size(
            selection.token_count, len(vocabularies["symbol"])
        )
    if training:
        note_counts = dict(zip(selection.chunk_indices, scored.note_counts, strict=True))
        training_size, learns = sum(training.note_counts), learns_scored_notes(config.stores)
        tasks = surprisal_tasks.plan_application(note_counts, training_size, learns)
        task_sizes = [sum(map(note_counts.__getitem__, task.chunk_indices)) for task in tasks]
        note_count = training_size + max(task_sizes)
        surprisal_models.check_model_memory(
            config, note_count, max(task_sizes), config.model_memory
        )
    else:
        tasks = surprisal_tasks.plan_cross_validation(selection.chunk_indices, len(folds))
        task_sizes = [selection.token_count * len(task.folds) // len(folds) for task in tasks]

    context.engine.activity = "Training"
    trained = training or scored
    if config.model == "mixture" and (training or config.save_model):
        trained = surprisal_training.fit_mixture(selection.executor, encoding, trained)
    if config.save_model:
        surprisal_training.save_model(results, config, encoding, trained)

    context.engine.activity = "Predicting notes"
    predictor = surprisal_tasks.Predictor(
        config,
        encoding,
        get_alphabet_arrays(vocabularies),
        training.uris if training else [],
        scored_directory,
        results.get_staging_uri("predictions"),
        trained.weights if training else None,
    )
    outputs = selection.executor.distribute_items(
        tasks, task_sizes, predictor.run_tasks, surprisal_tasks.OUTPUT_SCHEMA
    ).collect_table()
    context.engine.activity = "Writing results"
    alphabet: pa.ChunkedArray | None = None
    if config.distributions:
        alphabet = vocabularies["symbol"]["label" if encoding.has_labels else "symbol"]
    return surprisal_results.write_results(results, selection, encoding, folds, outputs, alphabet)


def _build_summary(result: StoredResult) -> Sequence[str | Table]:
    training = surprisal_findings.get_training_record(result)
    description = surprisal_findings.describe_training(result)
    if result.record.get("folds") == 1 or training.get("scored_works_in_it"):
        description = TerminalWarning(description)
    lines = [description, surprisal_findings.describe_learning(result)]
    if not result.has_table(surprisal_results.NOTES_TABLE):
        lines.append(
            f"surprisal_notes.csv is omitted above {surprisal_results.MAX_NOTE_ROWS:,} notes; "
            "surprisal/ has every note, as Parquet."
        )
    return [*filter(None, lines), surprisal_report.build_means_table(result)]


ANALYSIS: Analysis[Surprisal] = Analysis(
    name="surprisal",
    config_type=Surprisal,
    compute=_compute_results,
    table_names=surprisal_results.TABLE_NAMES,
    other_paths=[
        surprisal_results.NOTES_DIRECTORY,
        MODEL_DIRECTORY,
        get_excerpts_path("surprisal"),
    ],
    build_chapter=lambda result: surprisal_report.build_chapter(result),
    build_summary=_build_summary,
    crossover_note_count=7_000_000,
)
