"""The text of one of a book's pages."""

import re
from dataclasses import dataclass
from html.parser import HTMLParser

_HEADINGS = {"h1", "h2", "h3", "h4", "h5", "h6"}
_BLOCKS = _HEADINGS | {
    *("address", "article", "aside", "blockquote", "caption", "dd", "div", "dt", "figcaption", "figure", "footer"),
    *("header", "hr", "li", "ol", "p", "pre", "section", "table", "tr", "ul"),
}
_UNSPOKEN = {"title", "script", "style", "rt", "rp", "svg", "annotation", "annotation-xml"}
_UNSPOKEN_ROLES = {"pagebreak", "noteref", "backlink", "pagenum", "toc", "landmarks", "page-list"}
_WITHOUT_END = {"br", "hr", "img", "link", "meta", "wbr"}


@dataclass(frozen=True)
class Block:
    text: str
    is_heading: bool
    #: The ids that links to it may use.
    anchors: tuple[str, ...]


def read_blocks(markup: str) -> list[Block]:
    parser = _Parser()
    parser.feed(re.sub(r"(?i)<(?:title|script|style)\b[^<>]*/>", "", markup))
    parser.close()
    parser.end_block()
    return parser.blocks


class _Parser(HTMLParser):
    """HTML's parser and not XML's, since books use its entities and are not always well formed."""

    def __init__(self) -> None:
        super().__init__()
        self.blocks: list[Block] = []
        self._pieces: list[str] = []
        self._anchors: list[str] = []
        self._in_heading = False
        #: The tag whose content is left out, and how many of its kind are open.
        self._skipped, self._depth = "", 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = {name: value or "" for name, value in attrs}
        if tag in _BLOCKS and not self._depth:
            self.end_block()
        self._anchors += filter(None, (values.get("id"), values.get("name")))
        if self._depth:
            self._depth += tag == self._skipped
        elif tag not in _WITHOUT_END and _is_unspoken(tag, values):
            self._skipped, self._depth = tag, 1
        elif tag in _HEADINGS:
            self._in_heading = True
        elif tag == "br":
            self._pieces.append(" ")
        elif tag in ("td", "th") and "".join(self._pieces[-3:]).strip():
            self._pieces.append(", ")

    def handle_endtag(self, tag: str) -> None:
        if self._depth:
            self._depth -= tag == self._skipped
            if tag == "ruby" and self._skipped in ("rt", "rp"):  # their own end tags are optional
                self._depth = 0
        elif tag in _BLOCKS:
            self.end_block()
            self._in_heading &= tag not in _HEADINGS

    def handle_data(self, data: str) -> None:
        if not self._depth:
            self._pieces.append(data)

    def unknown_decl(self, data: str) -> None:
        if data.startswith("CDATA["):
            self.handle_data(data.removeprefix("CDATA["))

    def end_block(self) -> None:
        text, self._pieces = " ".join("".join(self._pieces).split()), []
        if text:
            self.blocks.append(Block(text, self._in_heading, tuple(self._anchors)))
            self._anchors = []


def _is_unspoken(tag: str, values: dict[str, str]) -> bool:
    roles = {role.removeprefix("doc-") for name in ("epub:type", "role") for role in values.get(name, "").split()}
    is_page_number = tag == "span" and "pagenum" in values.get("class", "").split()
    return tag in _UNSPOKEN or "hidden" in values or is_page_number or not roles.isdisjoint(_UNSPOKEN_ROLES)
