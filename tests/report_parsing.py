"""Extracts text from a rendered report."""

import html
import re


def read_page(directory):
    return (directory / "report.html").read_text(encoding="utf-8")


def strip_markup(markup):
    """Return the text of `markup`, with ASCII minus signs."""
    return html.unescape(re.sub(r"<[^>]*>", " ", markup)).replace("−", "-")


def read_findings(directory):
    section = read_page(directory).partition('class="findings"')[2].partition("</section>")[0]
    return strip_markup(section)
