"""The report chapter on surprisal."""

from notegram.report import formatting, works
from notegram.report.formatting import format_fixed, format_integer
from notegram.report.html import Block, Chapter, Columns, Section, Table
from notegram.report.melody import build_melody_section
from notegram.report.result_reader import Row, StoredResult
from notegram.report.surprisal import findings, method
from notegram.report.surprisal.data import ScoredMelody, WorkMeans, get_model_names
lazy from notegram.report.surprisal import figures

_PEAK_COUNT = 5


def build_chapter(result: StoredResult) -> Chapter:
    """Return the chapter for a stored surprisal `result`."""
    sample = works.WorkSample.from_result(result)
    means = WorkMeans.from_result(result, sample)
    model_names = get_model_names(result)
    plotted_works = sample.requested_works or sample.longest_works[:1]
    melodies = [ScoredMelody.from_result(result, work) for work in plotted_works]
    melody_blocks: list[Block] = [*sample.describe_omissions(len(melodies))]
    for number, melody in enumerate(melodies, 1):
        melody_blocks.append(_build_melody_section(melody, number, model_names))
    blocks: list[Block] = [
        method.describe_method(result),
        build_means_table(result),
        figures.plot_work_means(means.random_rows, model_names, sample.describe_sample())
        if sample.total_count > 1
        else None,
        Section("Single melodies", melody_blocks),
        build_melody_section(result),
        works.build_works_section(result, [_build_works_table(sample, means)]),
    ]
    return Chapter(
        findings.build_findings(result, means, melodies[0]), Section("Surprisal", blocks)
    )


def build_means_table(result: StoredResult) -> Table:
    """Return each model's mean information content and entropy over all notes of `result`."""
    means = result.record["means"]
    values: Columns = {
        "Information content": lambda suffix: format_fixed(means[f"ic{suffix}"], 3),
        "Entropy": lambda suffix: format_fixed(means[f"entropy{suffix}"], 3),
    }
    size = formatting.format_count(result.record["tokens"], method.get_symbol_noun(result))
    caption = f"Means over {size}, in bits. Lower information content is better prediction."
    model_names = get_model_names(result)
    return Table.from_rows(caption, model_names, {"Model": model_names.__getitem__}, values)


def _build_melody_section(
    melody: ScoredMelody, number: int, model_names: dict[str, str]
) -> Section:
    values: Columns = {
        "Note": lambda note: format_integer(note["number"]),
        "Bar": lambda note: format_integer(note["bar"]),
        "Onset": lambda note: format_fixed(note["onset"], 2),
        "Pitch": lambda note: formatting.format_pitch(note["pitch"]),
        "Symbol": _format_label,
        "IC": lambda note: format_fixed(note["ic"], 1),
        "IC, long-term": lambda note: format_fixed(note["ic_ltm"], 1),
        "IC, short-term": lambda note: format_fixed(note["ic_stm"], 1),
        "Entropy": lambda note: format_fixed(note["entropy"], 1),
    }
    caption = "The most surprising notes, in bits. Every note is in surprisal/."
    is_long = len(melody.notes) > figures.MAX_PLOTTED_NOTES
    blocks: list[Block] = [
        f"Of its {melody.part_count} parts, this is the first." if melody.part_count > 1 else "",
        figures.plot_notes(f"melody-{number}-notes", melody),
        figures.plot_overview(f"melody-{number}-overview", melody, model_names)
        if is_long
        else None,
        Table.from_rows(caption, melody.get_peaks(_PEAK_COUNT), {}, values),
    ]
    return Section(works.format_work_name(melody.work), blocks, collapsed=number > 1)


def _format_label(note: Row) -> str:
    """Return the symbol of a token or a linked viewpoint, or "" for a numeric symbol."""
    return formatting.truncate_middle(note["symbol"], 40) if isinstance(note["symbol"], str) else ""


def _build_works_table(sample: works.WorkSample, means: WorkMeans) -> Table:
    values: Columns = {
        "Notes": lambda work: format_integer(work["tokens"]),
        "Mean IC": lambda work: format_fixed(means.get_row(work)["ic"], 2),
        "Mean entropy": lambda work: format_fixed(means.get_row(work)["entropy"], 2),
    }
    return sample.build_table({**values, **works.DETAIL_COLUMNS}, "surprisal.csv")
