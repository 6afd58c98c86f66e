"""Parses XML within the size limits, and gives read-only access to single elements.

`xml_query` reads many elements at once. No DTD, entity or include is ever resolved.
"""

import re
import sys
from functools import lru_cache
lazy from xml.parsers import expat

import numpy as np

from notegram.algorithms.deferred_jit import DeferredKernel
from notegram.array_types import BoolArray, IntArray
from notegram.errors import NotAScore, ReadError
from notegram.limits import MAX_NESTING, MAX_XML_TAGS
from notegram.readers import xml_tokenizer
from notegram.readers.decoding import decode_bytes
from notegram.readers.xml_tokenizer import (
    CONTENT_END,
    CONTENT_START,
    NAME_HASH,
    NAME_START,
    SUBTREE_END,
)

_MIN_NODE_BYTES = len("<a>")
_NAME = re.compile(rb"[^\s/>=]*")
_ENTITIES = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'"}
# Each branch that starts with `<` also matches at the end of the text, which keeps a scan linear.
_MARKUP = re.compile(
    r"""<!\[CDATA\[(?P<cdata>.*?)(?:\]\]>|\Z) | <!--.*?(?:-->|\Z) | <\?.*?(?:\?>|\Z)
    | <(?:[^>"']++|"[^"]*+"?|'[^']*+'?)*+>?
    | &(?P<entity>amp|lt|gt|quot|apos);
    | &\#0*(?P<decimal>[0-9]{1,7}); | &\#x0*(?P<hex>[0-9a-fA-F]{1,6});""",
    re.DOTALL | re.VERBOSE,
)


class Document:
    """UTF-8 XML with its node table, which `xml_tokenizer` describes."""

    def __init__(self, data: bytes) -> None:
        """Tokenize `data`; raise `ReadError` if it is malformed or exceeds a limit."""
        self.data = data
        self.byte_array = np.frombuffer(memoryview(data).toreadonly(), np.uint8)
        max_node_count = min(len(data) // _MIN_NODE_BYTES + 1, MAX_XML_TAGS)
        nodes = np.empty((max_node_count, xml_tokenizer.COLUMN_COUNT), np.int32)
        DeferredKernel.input_byte_count += len(data)
        node_count = xml_tokenizer.tokenize_xml(
            self.byte_array, nodes, np.empty(MAX_NESTING, np.int64)
        )
        if node_count < 0:
            raise ReadError(_describe_error(node_count, data))
        self.nodes = nodes[:node_count]
        self.table = self.nodes.data
        """`nodes` as a memoryview, which is faster to index from Python."""
        self._children_by_parent: dict[int, dict[int, list[int]]] = {}

    def find_nodes(self, parent: int, path: str) -> list[int]:
        """Return the nodes that `path` matches below the node `parent`, in document order."""
        nodes = [parent]
        for name_hash in _hash_path(path):
            children: list[int] = []
            for node in nodes:
                children += self._index_children(node).get(name_hash, ())
            nodes = children
        return nodes

    def _index_children(self, parent: int) -> dict[int, list[int]]:
        """Return the attributes and child elements of `parent` by name hash."""
        if parent not in self._children_by_parent:
            children = self._children_by_parent[parent] = {}
            table, child, end = self.table, parent + 1, self.table[parent, SUBTREE_END]
            while child < end:
                children.setdefault(table[child, NAME_HASH], []).append(child)
                child = table[child, SUBTREE_END]
        return self._children_by_parent[parent]

    def get_content(self, node: int) -> bytes:
        """Return the undecoded inner XML or attribute value of `node`."""
        return self.data[self.table[node, CONTENT_START] : self.table[node, CONTENT_END]]

    def has_name(self, nodes: IntArray, name: str) -> BoolArray:
        """Return for each of `nodes` whether it is an element called `name`."""
        return self.nodes.take(nodes, axis=0)[:, NAME_HASH] == _hash_path(name)[0]


class Element:
    """One node of a `Document`. A path is names joined by `/`, with `@` before an attribute."""

    __slots__ = ("document", "node")

    def __init__(self, document: Document, node: int) -> None:
        self.document = document
        self.node = node

    @property
    def name(self) -> str:
        """The name as written, with any namespace prefix."""
        match = _NAME.match(self.document.data, self.document.table[self.node, NAME_START])
        assert match
        return match[0].decode(errors="replace")

    @property
    def content(self) -> bytes:
        """The undecoded inner XML."""
        return self.document.get_content(self.node)

    @property
    def text(self) -> str:
        """The text of the element and its descendants, with whitespace collapsed."""
        return decode_content(self.content)

    def find_all(self, path: str) -> list[Element]:
        """Return the nodes that `path` matches, in document order."""
        return [Element(self.document, node) for node in self.document.find_nodes(self.node, path)]

    def find(self, path: str) -> Element | None:
        """Return the first node that `path` matches."""
        nodes = self.document.find_nodes(self.node, path)
        return Element(self.document, nodes[0]) if nodes else None

    def find_text(self, path: str) -> str:
        """Return the text of the first node that `path` matches, or "" if there is none."""
        nodes = self.document.find_nodes(self.node, path)
        return decode_content(self.document.get_content(nodes[0])) if nodes else ""


def parse_xml(
    data: bytes, root_names: tuple[str, ...] = (), encoding: str | None = None
) -> Element:
    """Return the root element of a document.

    Args:
        data: The document.
        root_names: The accepted names of the root element; any name if empty.
        encoding: The encoding of `data`, or None to detect it.

    Raises:
        NotAScore: If the root element has another name.
        ReadError: If the document is malformed, exceeds a limit or declares entities.
    """
    if encoding != "utf-8":
        data = decode_bytes(data, encoding).encode(errors="replace")
    document = Document(data)
    root = Element(document, 0)
    if root_names and root.name not in root_names:
        raise NotAScore(f"the XML's root element is <{root.name[:40]}>, not <{root_names[0]}>")
    if document.table[0, SUBTREE_END] < len(document.nodes):
        raise ReadError("not well-formed XML: more than one root element")
    if data.find(b"<!ENTITY", 0, document.table[0, NAME_START]) >= 0:
        raise ReadError("the XML declares entities, which are never expanded")
    return root


def decode_content(content: bytes) -> str:
    """Return the text of the inner XML `content`, with whitespace collapsed.

    >>> decode_content(b" <b>Tag</b> &amp;\\n<![CDATA[<Nacht>]]>")
    'Tag & <Nacht>'
    """
    text = content.decode(errors="replace")
    if "<" in text or "&" in text:
        text = _MARKUP.sub(_replace_markup, text)
    return " ".join(text.split())


@lru_cache(maxsize=256)
def _hash_path(path: str) -> tuple[int, ...]:
    return tuple(map(xml_tokenizer.hash_name, path.split("/")))


def _replace_markup(match: re.Match[str]) -> str:
    if match["entity"]:
        return _ENTITIES[match["entity"]]
    if match["decimal"] or match["hex"]:
        code = int(match["decimal"]) if match["decimal"] else int(match["hex"], 16)
        is_valid = 0 < code <= sys.maxunicode and not 0xD800 <= code <= 0xDFFF
        return chr(code) if is_valid else "\N{REPLACEMENT CHARACTER}"
    return match["cdata"] or ""


def _describe_error(error_code: int, data: bytes) -> str:
    if error_code == xml_tokenizer.TOO_DEEP:
        return f"XML elements are nested more than {MAX_NESTING} deep, which is the limit"
    if error_code == xml_tokenizer.TOO_MANY_NODES:
        return f"the file exceeds the limit of {MAX_XML_TAGS:,} XML elements and attributes"
    # expat reports the cause and the line, which the tokenizer does not track.
    parser = expat.ParserCreate("utf-8")
    parser.DefaultHandler = len  # with any default handler, expat does not expand entities
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        return f"not well-formed XML: {error}"
    return "not well-formed XML: syntax error"
