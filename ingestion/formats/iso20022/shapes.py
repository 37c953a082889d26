"""A short cut for entries, which in any one bank's files come in a few dozen shapes.

Entries with the same tags differ only in their texts. So the tree is walked once a shape, with numbered
blanks in place of the texts, and later entries fill the blanks straight from their source. The result is
exactly that of `Layout.read` and `canonical`, at a fifth of the cost.
"""

from copy import deepcopy
from operator import itemgetter

from ingestion.formats.iso20022.tree import Element, Fields, Layout, canonical

_SOURCE_BYTES = 16 * 1024
_SHAPES = 512
# Like REPEAT, a character that XML cannot hold.
_BETWEEN = "\1"


class _Form:
    """Fields whose texts are blanks."""

    __slots__ = ("_blanks", "_lists", "_names")

    def __init__(self, fields: Fields) -> None:
        self._names = [name for name, value in fields.items() if isinstance(value, str)]
        self._blanks = _BETWEEN.join(fields[name] for name in self._names)
        self._lists = [(name, list(map(_Form, value))) for name, value in fields.items() if isinstance(value, list)]

    def fill(self, texts: tuple[str, ...]) -> Fields:
        fields: Fields = dict(zip(self._names, self._blanks.format(*texts).split(_BETWEEN)))  # noqa: B905
        for name, forms in self._lists:
            fields[name] = [form.fill(texts) for form in forms]
        return fields


class _Shape:
    __slots__ = ("canonical", "form", "texts")

    def __init__(self, places: list[int], element: Element, layout: Layout, qualifier: str) -> None:
        self.texts = itemgetter(*places)
        blank = deepcopy(element)
        leaves = [leaf for leaf in blank.iter() if leaf.text and not len(leaf)]
        for number, leaf in enumerate(leaves):
            leaf.text = f"{{{number}}}"
        self.form = _Form(layout.read(blank, qualifier))
        for leaf in leaves:
            leaf.text = "%s"
        self.canonical = canonical(blank, qualifier[1:-1].encode()).decode()


def _places_of_texts(tags: list[str]) -> list[int]:
    """Which tokens lie between a start tag and its own end tag."""
    return [2 * n for n in range(1, len(tags)) if tags[n][0] == "/" and "/" not in (tags[n - 1][0], tags[n - 1][-1])]


_known: dict[tuple[Layout, str, str], _Shape] = {}


def read_by_shape(source: bytes, element: Element, layout: Layout, qualifier: str) -> tuple[Fields, bytes] | None:
    """The fields and the canonical form, or None where the source needs a parser to be understood.

    `element` is valid against its schema. `source` is its XML, with no comment, CDATA or wildcard content.
    """
    if len(source) > _SOURCE_BYTES:
        return None
    xml = source.decode()
    tokens = xml.replace(">", "<").split("<")
    # Texts and tags alternate, unless a text holds a ">".
    if "&" in xml or len(tokens) != 2 * xml.count("<") + 1:
        return None
    tags = tokens[1::2]
    key = (layout, qualifier, "<".join(tags))
    shape = _known.get(key)
    if shape is None:
        places = _places_of_texts(tags)
        if len(places) < 2 or not all(tokens[place].strip() for place in places) or set(key[2]) & set("%{}"):
            return None
        if len(_known) >= _SHAPES:
            _known.clear()
        shape = _known[key] = _Shape(places, element, layout, qualifier)
    texts = shape.texts(tokens)
    whole = shape.canonical % texts
    if "\r" in whole or "" in texts:
        return None
    return shape.form.fill(texts), whole.encode()
