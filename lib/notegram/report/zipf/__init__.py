"""The report's chapter on Zipf's and Heaps' laws."""

from notegram.report import formatting, sampling, works
from notegram.report.html import Block, Chapter, Section
from notegram.report.result_reader import StoredResult, drop_null_rows
from notegram.report.zipf import curve_figures, exponent_figures, likelihoods, tables
from notegram.report.zipf.commonest import build_commonest_blocks
from notegram.report.zipf.findings import build_findings
from notegram.report.zipf.group_comparison import build_group_section
from notegram.report.zipf.kind_results import KindResults
from notegram.report.zipf.unit_rows import CurveSet

TITLE = "Zipf's law"

_MIN_DISTRIBUTION_SIZE = 3
_UNIT_DEFINITIONS = {
    "score": "A note is a duration and a pitch; a g-chord is all the notes that begin together; and"
    " an nGCA unit is a repeated run of notes that the n-gram compression algorithm merges into"
    " one token, or a note outside any such run.",
    "text": "A fragment is a part of a word, split after each vowel; and an nGCA unit is a repeated"
    " run of fragments that the n-gram compression algorithm merges into one token, or a fragment"
    " outside any such run.",
    "tokens": "Tokens are compared exactly. An nGCA unit is a repeated run of tokens that the"
    " n-gram compression algorithm merges into one, or a token outside any such run.",
}
_METHOD = (
    "Zipf's law holds when the frequency f of a unit falls as a power of its rank r. Following"
    " Perotti and Billoni, two curves are fitted: Zipf–Mandelbrot (ZM), f ∝ (r + rz)^−z, and a"
    " stretched exponential (SE), f ∝ exp(−(r/r₀)^ξ), which is not a power law. Voitalov's test"
    " then estimates the exponent γ of the tail in three ways, and passes a work if all three"
    " estimates are below 5."
)
_NULL_MODEL = (
    "“Shuffled” is the null model: each score with its notes randomly permuted over its onsets."
    " A result that also holds for it does not depend on the order of the notes."
)


def build_chapter(result: StoredResult) -> Chapter:
    """Return the chapter for `result`, with one section per kind of work if it has several."""
    kinds = [KindResults.from_result(result, kind) for kind in result.record["kinds"]]
    blocks: list[Block] = [_METHOD]
    for results in kinds:
        sections = _build_kind_sections(results)
        title = f"{results.noun.capitalize()}s"
        blocks += [Section(title, sections)] if len(kinds) > 1 else sections
    blocks.append(works.build_works_section(result, list(map(tables.build_works_table, kinds))))
    findings = [finding for results in kinds for finding in build_findings(results)]
    return Chapter([*findings, works.describe_exclusions(result)], Section(TITLE, blocks))


def _build_kind_sections(results: KindResults) -> list[Block]:
    null_model = _NULL_MODEL if results.has_null_model else ""
    return [
        formatting.join_sentences(_UNIT_DEFINITIONS[results.kind], null_model),
        _build_outcome_section(results),
        build_group_section(results),
        _build_single_works_section(results),
        _build_pool_section(results),
        _build_exponent_section(results),
    ]


def _build_outcome_section(results: KindResults) -> Section | None:
    has_rates = any(row["tested"] > 1 for row in results.totals)
    blocks = [
        tables.build_outcome_table(results) if results.works.total_count > 1 else None,
        exponent_figures.plot_pass_rates(results) if has_rates else None,
        likelihoods.build_count_table(results) if results.works.total_count > 1 else None,
        tables.build_published_table(results),
    ]
    return Section("Which units follow the law", blocks) if any(blocks) else None


def _build_single_works_section(results: KindResults) -> Section:
    blocks = list(results.works.describe_omissions(len(results.plotted_works)))
    for index, work in enumerate(results.plotted_works):
        work_blocks = [*_build_curve_blocks(work), curve_figures.plot_heaps_curves(work)]
        blocks.append(Section(work.title, work_blocks, collapsed=index > 0))
    return Section("Single works", blocks)


def _build_pool_section(results: KindResults) -> Section:
    if not results.result.by or results.works.total_count == 1:
        [pool] = results.plotted_pools
        commonest = Section("The commonest units", build_commonest_blocks(results, pool))
        if results.works.total_count == 1:
            return commonest
        return Section("All the works pooled", [*_build_curve_blocks(pool), commonest])
    sections = [
        Section(
            pool.title,
            [*_build_curve_blocks(pool), *build_commonest_blocks(results, pool)],
            collapsed=True,
        )
        for pool in results.plotted_pools
    ]
    omissions = sampling.describe_shown_groups(len(sections), len(results.rows_by_group))
    return Section("Each group's works pooled", [omissions, *sections])


def _build_curve_blocks(curve_set: CurveSet) -> list[Block]:
    has_null_model = curve_set.real_rows != curve_set.rows
    return [
        curve_figures.plot_rank_frequency(curve_set),
        tables.build_fit_table(curve_set),
        curve_figures.plot_frequency_distribution(curve_set),
        likelihoods.build_fit_table(curve_set),
        curve_figures.plot_null_model(curve_set) if has_null_model else None,
    ]


def _build_exponent_section(results: KindResults) -> Section | None:
    blocks: list[Block] = [
        exponent_figures.plot_estimators(results, total)
        for total in results.real_totals
        if total["tested"]
    ]
    fitted_work_ids = {row["work_id"] for row in drop_null_rows(results.sample_rows, "z")}
    has_distribution = len(fitted_work_ids) >= _MIN_DISTRIBUTION_SIZE
    if has_distribution:
        blocks += [
            tables.build_median_table(results),
            exponent_figures.plot_rank_shifts(results),
            exponent_figures.plot_heaps_exponents(results),
        ]
    if not blocks:
        return None
    return Section("The exponents of the works", blocks, collapsed=not has_distribution)
