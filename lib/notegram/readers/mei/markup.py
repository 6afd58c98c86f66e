"""The MEI element tree, with editorial markup and copies resolved."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from notegram.errors import ReadError
from notegram.limits import MAX_NESTING

XML_ID = "{http://www.w3.org/XML/1998/namespace}id"

_TRANSPARENT_TAGS = frozenset(
    ("abbr", "add", "corr", "damage", "expan", "lem", "orig", "rdg", "rdgGrp", "reg", "restore")
) | {"sic", "subst", "supplied", "unclear"}
_PREFERRED_ALTERNATIVES = {
    "app": ("lem", "rdg", "rdgGrp"),
    "rdgGrp": ("lem", "rdg", "rdgGrp"),
    "choice": ("corr", "reg", "expan"),
    "ossia": ("measure", "staff", "layer"),
}
# Copies of copies can expand exponentially.
_MIN_COPY_LIMIT = 100_000
_COPIES_PER_ELEMENT = 20
_INTEGER = re.compile(r"\s*[-+]?\d{1,9}(?=\s*$|\.0*\s*$)", re.ASCII)


class MarkupResolver:
    """Rewrites subtrees of `root` to the edition's main text. Tags lose their namespace."""

    def __init__(self, root: Element) -> None:
        self._elements_by_id: dict[str, Element] = {}
        element_count = 0
        for element in root.iter():
            element_count += 1
            element.tag = element.tag.rpartition("}")[2]
            if identifier := element.get(XML_ID):
                self._elements_by_id[identifier] = element
        self._max_element_count = _MIN_COPY_LIMIT + _COPIES_PER_ELEMENT * element_count
        self._element_count = 0

    def resolve_element(self, element: Element, warnings: list[str], depth: int = 0) -> Element:
        """Return a copy of `element` without editorial markup or `copyof`.

        Args:
            element: An element of the document.
            warnings: Receives a message if a reference cannot be resolved.
            depth: The recursion depth.
        """
        self._element_count += 1
        if self._element_count > self._max_element_count:
            raise ReadError(f"copyof expands to more than {self._max_element_count:,} elements")
        if depth > 2 * MAX_NESTING:
            raise ReadError("copyof references are circular or nested too deeply")
        reference = element.get("copyof") or element.get("sameas")
        if reference and not len(element):
            source = self._elements_by_id.get(reference.removeprefix("#"))
            if source is not None and source.tag == element.tag:
                result = self.resolve_element(source, warnings, depth + 1)
                result.attrib.update(element.attrib)
                return result
            if element.get("copyof"):
                warnings.append(f"copyof={reference[:40]!r} names no such element and was ignored")
        result = Element(element.tag, element.attrib)
        result.text, result.tail = element.text, element.tail
        if len(element):
            result.extend(
                [
                    self.resolve_element(child, warnings, depth + 1)
                    for child in _select_children(element)
                ]
            )
        return result


def _select_children(element: Element) -> Iterator[Element]:
    children = list(element)
    if tags := _PREFERRED_ALTERNATIVES.get(element.tag):
        preferred = (child for tag in tags for child in children if child.tag == tag)
        children = [next(preferred, children[0])] if children else []
    for child in children:
        if child.tag == "del" and element.tag != "restore":
            continue
        if child.tag in _TRANSPARENT_TAGS or child.tag in (*_PREFERRED_ALTERNATIVES, "del"):
            yield from _select_children(child)
        else:
            yield child


def get_integer(element: Element, attribute: str, min_value: int, max_value: int) -> int | None:
    """Return the value of `attribute`, or None unless it is an integer within the bounds."""
    if (text := element.get(attribute)) is None or not (match := _INTEGER.match(text)):
        return None
    return value if min_value <= (value := int(match[0])) <= max_value else None


def get_reference(element: Element, attribute: str) -> str:
    """Return the `xml:id` that `attribute` refers to, or an empty string."""
    return element.get(attribute, "").strip().removeprefix("#")


def get_text(element: Element | None, excluded_tags: tuple[str, ...] = ()) -> str | None:
    """Return the text in `element`, except that of `excluded_tags`; None if it is blank."""
    if element is None:
        return None
    pieces = [element.text or ""]
    for child in element:
        if child.tag not in excluded_tags:
            pieces.append(" " if child.tag == "lb" else get_text(child, excluded_tags) or "")
        pieces.append(child.tail or "")
    return " ".join("".join(pieces).split()) or None
