"""The tokenizer and the queries agree with expat, both interpreted and compiled."""

import contextlib
import random
from xml.etree import ElementTree
from xml.parsers import expat

import numpy as np
import pytest

from notegram.algorithms.deferred_jit import MAX_INTERPRETED_BYTES, DeferredKernel
from notegram.errors import ReadError
from notegram.readers.xml_query import Query
from notegram.readers.xml_tokenizer import NAME_START, SUBTREE_END
from notegram.readers.xml_tree import Element, parse_xml

NAMES = ["a", "b", "ab", "note", "time-modification", "é.1", "_x"]
TEXTS = ["", " ", "\r\n\t", "1", "x y", "桜", ">", "/", "]] ", "--", "&amp;", "&lt;a&gt;", "&#x41;"]
TEXTS += ["&#233;", "&quot;&apos;", "&amp;amp;"]
NON_ELEMENTS = ["<!-- <a> - -->", "<!---->", "<?pi <a>? > ?>", "<![CDATA[<a>&amp;]] >]]]>", "'\""]
PROLOGS = [
    "",
    '\ufeff<?xml version="1.0"?>\n<!-- <a> -->',
    '<!DOCTYPE a PUBLIC "-//x" "a>[b.dtd">',
    "<!DOCTYPE a [<!ELEMENT a ANY><!-- ' > --><!ATTLIST z y CDATA '>]'>]>\n",
]
STRUCTURAL_ERRORS = {
    expat.errors.codes[message]
    for message in (expat.errors.XML_ERROR_TAG_MISMATCH, expat.errors.XML_ERROR_NO_ELEMENTS)
}


@pytest.fixture(autouse=True, params=["interpreted", "compiled"])
def kernel_mode(request, monkeypatch):
    byte_count = MAX_INTERPRETED_BYTES + 1 if request.param == "compiled" else -(10**12)
    monkeypatch.setattr(DeferredKernel, "input_byte_count", byte_count)


def generate_element(rng, depth=0):
    name, space = rng.choice(NAMES), rng.choice(["", " ", "\n"])
    tag = name
    for attribute in rng.sample(NAMES, rng.randrange(3)):
        quote, other_quote = rng.sample(["'", '"'], 2)
        tag += f" {attribute}{space}={space}{quote}{rng.choice([*TEXTS, other_quote])}{quote}"
    if rng.random() < 0.2:
        return f"<{tag}{space}/>"
    content = [
        generate_element(rng, depth + 1)
        if depth < 4 and rng.random() < 0.6
        else rng.choice(TEXTS + NON_ELEMENTS)
        for _ in range(rng.randrange(5))
    ]
    return f"<{tag}{space}>{''.join(content)}</{name}{space}>"


def generate_document(rng):
    return (rng.choice(PROLOGS) + generate_element(rng) + rng.choice(["", "\n<!---->"])).encode()


def mutate_document(rng, data):
    start = rng.randrange(len(data))
    inserted = bytes(rng.choices(b"<>/=!?-[]\"' a\0\xff", k=rng.randrange(3)))
    return data[:start] + inserted + data[start + rng.choice([0, 1, 2, 10, len(data)]) :]


def collapse_whitespace(text):
    return " ".join(text.split())


def describe_expected(element):
    attributes = {name: collapse_whitespace(value) for name, value in element.attrib.items()}
    children = list(map(describe_expected, element))
    return element.tag, attributes, collapse_whitespace("".join(element.itertext())), children


def describe_actual(element):
    document, attributes, children = element.document, {}, []
    node = element.node + 1
    while node < document.nodes[element.node, SUBTREE_END]:
        child = Element(document, node)
        if document.data[document.nodes[node, NAME_START] - 1] == ord("<"):
            children.append(describe_actual(child))
        else:
            attributes[child.name] = element.find_text(f"@{child.name}")
        node = int(document.nodes[node, SUBTREE_END])
    return element.name, attributes, element.text, children


def check_against_expat(data):
    """Require expat's tree if it accepts `data`, and return whether it does."""
    try:
        expected = ElementTree.fromstring(data)
    except ElementTree.ParseError as error:
        if error.code in STRUCTURAL_ERRORS:
            with pytest.raises(ReadError):
                parse_xml(data, encoding="utf-8")
        else:  # the tokenizer tolerates some invalid character data
            with contextlib.suppress(ReadError):
                describe_actual(parse_xml(data, encoding="utf-8"))
        return False
    assert describe_actual(parse_xml(data, encoding="utf-8")) == describe_expected(expected), data
    return True


def test_parse_xml_matches_expat_on_generated_documents():
    rng = random.Random(1)
    assert all(check_against_expat(generate_document(rng)) for _ in range(400))


def test_parse_xml_matches_expat_on_mutated_documents():
    rng = random.Random(2)
    documents = (mutate_document(rng, generate_element(rng).encode()) for _ in range(1500))
    assert 100 < sum(map(check_against_expat, documents)) < 1400


def test_parse_xml_raises_for_every_truncation():
    data = (PROLOGS[3] + f"<a b='1'><c d=\"2\"/>{''.join(NON_ELEMENTS)}</a >").encode()
    for length in range(len(data)):
        with pytest.raises(ReadError, match="not well-formed"):
            parse_xml(data[:length], encoding="utf-8")


def find_expected_texts(element, path):
    steps, _, attribute = path.partition("@")
    matches = element.findall(steps.rstrip("/?") or ".")
    if attribute:
        return [
            collapse_whitespace(match.get(attribute))
            for match in matches
            if attribute in match.attrib
        ]
    return [
        "" if path.endswith("?") else collapse_whitespace("".join(match.itertext()))
        for match in matches
    ]


def test_query_matches_element_tree_paths():
    paths = {"a": "@b ab b/a b/note? b/@a", "note": "a? a/b/ab", "b": "@a"}
    query, rng, match_count = Query(paths), random.Random(3), 0
    for _ in range(80):
        elements = "".join(generate_element(rng) for _ in range(10))
        data = f"<root>{elements * 2}</root>"
        document = parse_xml(data.encode()).document
        nodes = query.select_children(document, np.zeros(1, np.int64)).nodes
        records = query.read_records(document, nodes)
        assert len(set(records.distinct)) == len(records.distinct) <= len(nodes) / 2
        expected = [child for child in ElementTree.fromstring(data) if child.tag in paths]
        for fields, element in zip(records.parse_each(query.parse_record), expected, strict=True):
            assert fields.name == element.tag
            for path in paths[element.tag].split():
                assert fields.get(path.rstrip("?"), []) == find_expected_texts(element, path)
                match_count += path.rstrip("?") in fields
    assert match_count > 100
