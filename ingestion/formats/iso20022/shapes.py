"""A short cut for entries, which in any one bank's files come in a few dozen shapes.

Entries with the same markup differ only in their texts. So the tree is walked once a shape, with numbered
blanks in place of the texts, and later entries fill the blanks straight from their source. The result is
exactly that of `Layout.read` and `canonical`. Every entry is still parsed and validated.
"""

import re
from collections import Counter
from copy import deepcopy
from functools import lru_cache
from operator import itemgetter

from ingestion.formats.iso20022.tree import Element, Fields, Layout, canonical

# Learning a shape costs as much as walking some fifty entries, so rare ones are not learnt.
LEARN_AFTER = 50
_SOURCE_BYTES = 8 * 1024
_SHAPES = 128
_SHAPES_PER_SIZE = 8
_COUNTED = 10_000
_BLANK = re.compile(r"\{([0-9]+)\}")
_LEAF_TEXT = re.compile(r"(<[^/<>][^<>]*(?<!/)>)[^<]+(?=</)")
# With no line end to normalise and no ">" to escape, a text is its own canonical form.
_TEXT = r"([^<>\r]++)"


class _Form:
    """Fields whose texts are blanks: most are just one, and some join several or carry a currency."""

    __slots__ = ("_fixed", "_joined", "_lists", "_single")

    def __init__(self, fields: Fields) -> None:
        self._fixed: Fields = {}
        self._single: list[tuple[str, int]] = []
        self._joined: list[tuple[str, str, itemgetter]] = []
        self._lists: list[tuple[str, list[_Form]]] = []
        for name, value in fields.items():
            if isinstance(value, list):
                self._lists.append((name, list(map(_Form, value))))
            elif blank := _BLANK.fullmatch(value):
                self._single.append((name, int(blank[1])))
            elif numbers := _BLANK.findall(value):
                self._joined.append((name, _BLANK.sub("%s", value), itemgetter(*map(int, numbers))))
            else:
                self._fixed[name] = value

    def fill(self, texts: tuple[str, ...]) -> Fields:
        fields = self._fixed.copy()
        for name, number in self._single:
            fields[name] = texts[number]
        for name, template, pick in self._joined:
            fields[name] = template % pick(texts)
        for name, forms in self._lists:
            fields[name] = [form.fill(texts) for form in forms]
        return fields


class _Shape:
    __slots__ = ("canonical", "form", "match")

    def __init__(self, markup: list[str], element: Element, layout: Layout, qualifier: str) -> None:
        self.match = re.compile(_TEXT.join(map(re.escape, markup))).fullmatch
        blank = deepcopy(element)
        leaves = _leaves(blank)
        for number, leaf in enumerate(leaves):
            leaf.text = f"{{{number}}}"
        self.form = _Form(layout.read(blank, qualifier))
        for leaf in leaves:
            leaf.text = "%s"
        self.canonical = canonical(blank, qualifier[1:-1].encode()).decode()


def _leaves(element: Element) -> list[Element]:
    return [leaf for leaf in element.iter() if leaf.text and not len(leaf)]


class Shapes:
    def __init__(self, layout: Layout, qualifier: str) -> None:
        self._layout, self._qualifier = layout, qualifier
        # By their number of tags.
        self._learnt: dict[int, tuple[_Shape, ...]] = {}
        self._met: Counter[int] = Counter()

    def read(self, source: bytes, element: Element) -> tuple[Fields, bytes] | None:
        """The fields and the canonical form, or None where the tree must be walked.

        `element` is valid against its schema. `source` is its XML, with no comment, CDATA or wildcard content.
        """
        if len(source) > _SOURCE_BYTES:
            return None
        xml = source.decode()
        escaped = "&" in xml
        if escaped and xml.count("&") != xml.count("&amp;"):
            return None
        size = xml.count("<")
        for shape in self._learnt.get(size, ()):
            if found := shape.match(xml):
                written = found.groups()
                texts = tuple([text.replace("&amp;", "&") for text in written]) if escaped else written
                return shape.form.fill(texts), (shape.canonical % written).encode()
        if not escaped and xml.count(">") == size:
            self._meet(xml, size, element)
        return None

    def _meet(self, xml: str, size: int, element: Element) -> None:
        markup = _LEAF_TEXT.sub(lambda leaf: leaf[1] + "\0", xml)
        if len(self._met) >= _COUNTED:
            self._met.clear()
        self._met[hash(markup)] += 1
        if self._met[hash(markup)] % LEARN_AFTER:
            return
        if markup.count("\0") != len(_leaves(element)) or set(markup) & set("%{}"):
            return
        if sum(map(len, list(self._learnt.values()))) >= _SHAPES:
            self._learnt.clear()
        shape = _Shape(markup.split("\0"), element, self._layout, self._qualifier)
        self._learnt[size] = (shape, *self._learnt.get(size, ()))[:_SHAPES_PER_SIZE]


# Most files hold one entry, so what was learnt is kept from file to file.
shapes_of = lru_cache(maxsize=16)(Shapes)
