"""Writes python-reference.md from the docstrings: `python docs/write_reference.py`."""

import inspect
from pathlib import Path

import notegram
from notegram.api.results import AnalysisResult

REFERENCE_PATH = Path(__file__).with_name("python-reference.md")
_INTRODUCTION = """# Python reference

`python docs/write_reference.py` generates this page from the docstrings. [From Python](python.md)
has examples.
"""


def render_reference() -> str:
    """Return the page, with a section for each public function and result member."""
    members = {f"notegram.{name}": getattr(notegram, name) for name in notegram.__all__}
    for name in dir(AnalysisResult):
        if not name.startswith("_"):
            members[f"result.{name}"] = getattr(AnalysisResult, name)
    sections = [_render_section(name, member) for name, member in members.items()]
    return "\n".join([_INTRODUCTION, *sections])


def _render_section(name: str, member: object) -> str:
    if inspect.isfunction(member):
        parameters = inspect.signature(member).parameters.values()
        untyped = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
        name += str(inspect.Signature(untyped))
    summary, _, details = (inspect.getdoc(member) or "").partition("\n\n")
    return f"## `{name}`\n\n{summary}\n" + (f"\n```text\n{details}\n```\n" if details else "")


if __name__ == "__main__":
    REFERENCE_PATH.write_text(render_reference(), encoding="utf-8")
