"""A study's page, which compares its corpora as in Temperley and Chiu's Figure 8 and Table 4."""

from dataclasses import dataclass, replace

from notegram.report import html
from notegram.report.html import Chapter
from notegram.report.result_reader import StoredResult
lazy from notegram.report.entropy import corpus_comparison


@dataclass(frozen=True)
class CorpusReport:
    name: str
    title: str
    results: list[StoredResult]
    chapters: list[Chapter]


def build_comparison(corpora: list[CorpusReport]) -> list[Chapter]:
    """Return a chapter that compares the entropy results of `corpora`, if there are several."""
    results = {
        _get_unique_label(corpus, corpora): result
        for corpus in corpora
        for result in corpus.results
        if result.name == "entropy"
    }
    return [corpus_comparison.build_chapter(results)] if len(results) > 1 else []


def _get_unique_label(corpus: CorpusReport, corpora: list[CorpusReport]) -> str:
    is_ambiguous = sum(other.title == corpus.title for other in corpora) > 1
    return f"{corpus.title} ({corpus.name})" if is_ambiguous else corpus.title


def render_study_page(title: str, comparison: list[Chapter], corpora: list[CorpusReport]) -> bytes:
    """Render all chapters. Those past `html.MAX_CHAPTER_BYTES` show only their findings."""
    chapters, remaining_bytes = list(comparison), html.MAX_CHAPTER_BYTES
    for corpus in corpora:
        for chapter in corpus.chapters:
            body = replace(chapter.body, title=f"{corpus.title}: {chapter.body.title}")
            chapter = replace(chapter, body=body, directory=f"{corpus.name}/")
            remaining_bytes -= len(html.render_page("", [chapter]))
            chapters.append(replace(chapter, findings_only=remaining_bytes < 0))
    return html.render_page(title, chapters)
