"""The findings that open the surprisal chapter."""

from notegram.report import formatting, works
from notegram.report.formatting import format_count, format_fixed
from notegram.report.result_reader import Row, StoredResult
from notegram.report.surprisal.data import ScoredMelody, WorkMeans, get_model_names
from notegram.report.surprisal.method import describe_viewpoint, get_symbol_noun


def build_findings(result: StoredResult, means: WorkMeans, melody: ScoredMelody) -> list[str]:
    """Return sentences on the overall means, the training, the extreme works and `melody`."""
    return [
        _describe_means(result),
        describe_training(result),
        describe_learning(result),
        _describe_extremes(means),
        _describe_peak(melody),
        works.describe_exclusions(result),
    ]


def _describe_means(result: StoredResult) -> str:
    bits = {name: format_fixed(mean, 2) for name, mean in result.record["means"].items()}
    noun = get_symbol_noun(result)
    return formatting.join_sentences(
        f"In {works.describe_used_works(result)} ({format_count(result.record['tokens'], noun)}),",
        f"a {noun}'s information content averages {bits['ic']} bits.",
        *(
            f"The {name.lower()} model alone gives {bits[f'ic{suffix}']}."
            for suffix, name in get_model_names(result).items()
            if suffix
        ),
        describe_viewpoint(result),
    )


def get_training_record(result: StoredResult) -> Row:
    """Return the record of the training works, which is empty under cross-validation."""
    return result.record.get("training") or result.record.get("saved_model", {})


def describe_training(result: StoredResult) -> str:
    """Return what the long-term model of `result` was trained on."""
    if training := get_training_record(result):
        overlap_count = training["scored_works_in_it"]
        paths = result.settings["train"] or [result.settings["load_model"]]
        inputs = formatting.truncate_middle(formatting.format_list(paths))
        return formatting.join_sentences(
            f"The long-term model was trained on {format_count(training['works_used'], 'work')}",
            f"of {inputs}.",
            f"They include {overlap_count:,} of the scored works, whose surprisal is therefore"
            " too low."
            if overlap_count
            else "",
        )
    if (fold_count := result.record["folds"]) == 1:
        return "There is no other fold to train the long-term model on: use --train."
    return f"The long-term model is cross-validated in {fold_count} folds: no work predicts itself."


def describe_learning(result: StoredResult) -> str:
    """Return a sentence on the order effect of a long-term store that learns, or ""."""
    if not (result.settings.get("stores") or "").endswith("+"):
        return ""
    return (
        "It also learns each scored note, in order of file name and work, so a work's surprisal"
        " depends on the works before it; --stores both turns that off."
    )


def _describe_extremes(means: WorkMeans) -> str:
    if means.min_ic_row["ic"] == means.max_ic_row["ic"]:
        return ""
    return (
        f"The most predictable work is {_describe_work(means.min_ic_row)};"
        f" the least predictable is {_describe_work(means.max_ic_row)}."
    )


def _describe_work(row: Row) -> str:
    size = format_count(row["tokens"], "symbol")
    return f"{works.format_work_name(row)}, at {format_fixed(row['ic'], 2)} bits over {size}"


def _describe_peak(melody: ScoredMelody) -> str:
    [note] = melody.get_peaks(1)
    location = f"note {note['number']:,}"
    if melody.work["kind"] == "tokens":
        location = f"“{formatting.truncate_middle(note['symbol'])}” (token {note['number']:,})"
    elif note["pitch"] and note["bar"] is not None:
        location = f"the {formatting.format_pitch(note['pitch'])} in bar {note['bar']} ({location})"
    return (
        f"In {works.format_work_name(melody.work)}, the greatest surprise is {location}, at"
        f" {format_fixed(note['ic'], 1)} bits."
    )
