"""The prose of PubMed XML and of PMC's JATS, one article at a time."""

from collections.abc import Iterator
from html.entities import html5
from io import BufferedIOBase
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser, iterparse

from hf_surg.errors import UserError

MAX_DEPTH = 200

_SETS = {"PubmedArticleSet", "pmc-articleset"}
_PUBMED_RECORDS = {"PubmedArticle", "PubmedBookArticle"}
_JATS_PROSE = (
    "front/article-meta/title-group/article-title",
    "front/article-meta/abstract",
    "body",
    "floats-group",
)
_NOT_PROSE = {
    *("xref", "label", "table", "object-id", "ext-link", "ref-list", "permissions"),
    *("disp-formula", "inline-formula", "tex-math", "{http://www.w3.org/1998/Math/MathML}math"),
}
# These may fall inside a word, as in CO<sub>2</sub>.
_STYLES = {"i", "b", "u", "sub", "sup", "italic", "bold", "underline", "sc"}


def read_articles(stream: BufferedIOBase, name: str) -> Iterator[str]:
    """Title and abstract of each PubMed record; of each JATS article, its body and captions too."""
    parser = DefusedXMLParser(target=TreeBuilder())
    # The DTD, which names such characters as &nbsp;, is never fetched.
    parser.entity.update({entity.rstrip(";"): text for entity, text in html5.items()})
    open_elements: list[Element] = []
    try:
        for event, element in iterparse(stream, ("start", "end"), parser):
            if event == "start":
                _check_start(element, len(open_elements), name)
                open_elements.append(element)
                continue
            open_elements.pop()
            in_set = len(open_elements) == 1 and open_elements[0].tag in _SETS
            if (in_set or not open_elements) and (text := _article_text(element)):
                yield text
            if in_set:
                open_elements[0].clear()
    except (ParseError, DefusedXmlException) as error:
        raise UserError(
            f"Expected whole, plain XML in {name}, found: {error}. Download it again."
        ) from error


def _check_start(element: Element, depth: int, name: str) -> None:
    if depth == 0 and element.tag not in {*_SETS, *_PUBMED_RECORDS, "article"}:
        raise UserError(
            f"Expected PubMed XML or PMC JATS in {name}, found <{element.tag}>. "
            "Export the records as XML, or save their text as .txt."
        )
    if depth > MAX_DEPTH:
        raise UserError(f"Expected XML nested at most {MAX_DEPTH} deep in {name}, found deeper.")


def _article_text(record: Element) -> str:
    if record.tag in _PUBMED_RECORDS:
        parts = [*record.iter("ArticleTitle"), *record.iterfind(".//Abstract/AbstractText")]
    else:
        parts = [part for path in _JATS_PROSE for part in record.iterfind(path)]
    return "\n".join(" ".join("".join(_prose(part)).split()) for part in parts).strip()


def _prose(element: Element) -> Iterator[str]:
    yield element.text or ""
    for child in element:
        gap = "" if child.tag in _STYLES else " "
        yield gap
        if child.tag not in _NOT_PROSE:
            yield from _prose(child)
        yield gap + (child.tail or "")
