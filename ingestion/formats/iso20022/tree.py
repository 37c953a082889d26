"""Reading parsed XML: names, the fields below an element, and a form of it that can be hashed."""

import re
from functools import lru_cache
from typing import Any, TypeAlias

from lxml import etree

Element: TypeAlias = etree._Element
Fields: TypeAlias = dict[str, Any]
# By tag: the branches below it, or its field's name, or that name with _AMOUNT, a second name or an item's branches.
_Branches: TypeAlias = dict[str, Any]

# Joins the values of a repeated element. XML cannot hold it, so a doubled amount or code passes no check.
REPEAT = "\0"

_AMOUNT = object()
_PREFIX = re.compile(rb"(</?)[^\s<>/:]+:")
_ONLY_DECLARATIONS = re.compile(rb'(<[^\s:/]+)(?: xmlns(?::[^\s=]+)?="[^"]*")*')
_DECLARED_PREFIX = re.compile(rb" xmlns:([^\s=]+)=")
_QUALIFIED_ATTRIBUTE = re.compile(rb' (?:xmlns|[^\s=]+:[^\s=]+)="[^"]*"')


def name_of(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def qualifier_of(element: Element) -> str:
    """The "{namespace}" that starts its tag, or ""."""
    tag = str(element.tag)
    return tag[: tag.rfind("}") + 1]


def path_of(element: Element) -> str:
    names = [name_of(step) for step in (element, *element.iterancestors())]
    return "/" + "/".join(reversed(names))


def inside(element: Element, name: str) -> Element | None:
    return next(element.iterancestors("{*}" + name), None)


class Layout:
    """Names the values to take from below an element, in one walk that enters no other branch.

    Each field lists its paths, separated by spaces, since they differ between versions. A field is its
    element's text; "EUR 1.50" for an amount; or, given as (paths, Layout), a list with an item a repeat.
    A text may go into two fields.
    """

    def __init__(self, **fields: "str | tuple[str, Layout]") -> None:
        self._fields = fields

    def read(self, element: Element, qualifier: str) -> Fields:
        found: Fields = {}
        _collect(element, _branches(self, qualifier), found)
        return found


@lru_cache(maxsize=512)
def _branches(layout: Layout, qualifier: str) -> _Branches:
    top: _Branches = {}
    for field, spec in layout._fields.items():
        paths, repeated = (spec, None) if isinstance(spec, str) else spec
        for path in paths.split():
            *steps, last = path.split("/")
            branches = top
            for step in steps:
                branches = branches.setdefault(qualifier + step, {})
            if repeated:
                branches[qualifier + last] = field, _branches(repeated, qualifier)
            elif other := branches.get(qualifier + last):
                branches[qualifier + last] = field, other
            else:
                branches[qualifier + last] = (field, _AMOUNT) if last.endswith("Amt") else field
    return top


def _collect(element: Any, branches: _Branches, found: Fields) -> None:
    # Going from sibling to sibling is quicker than iterating over the children.
    try:
        child = element[0]
    except IndexError:
        return
    while child is not None:
        branch = branches.get(child.tag)
        if type(branch) is dict:
            _collect(child, branch, found)
        elif type(branch) is str:
            # Later versions wrap some values, as in Sts/Cd and ReqdExctnDt/Dt.
            text = child.text or (len(child) and child[0].text) or ""
            found[branch] = found[branch] + REPEAT + text if branch in found else text
        elif branch:
            field, holds = branch
            if holds is _AMOUNT:
                text = f"{child.get(b'Ccy', '')} {child.text or ''}"
                found[field] = found[field] + REPEAT + text if field in found else text
            elif type(holds) is str:
                text = child.text or ""
                for name in branch:
                    found[name] = found[name] + REPEAT + text if name in found else text
            else:
                item: Fields = {}
                _collect(child, holds, item)
                found.setdefault(field, []).append(item)
        child = child.getnext()


@lru_cache(maxsize=512)
def _plain_name(start_tag: bytes, namespace: bytes) -> bytes:
    """The tag without its namespace declarations, where it has no prefix or other attribute; else nothing."""
    found = _ONLY_DECLARATIONS.fullmatch(start_tag)
    return found[1] + b">" if found and start_tag.count(namespace + b'"') == 1 else b""


def canonical(element: Element, namespace: bytes) -> bytes:
    """The element's XML without prefixes, namespace declarations and schema hints.

    The parser has already dropped indentation and comments, and resolved CDATA and character references.
    """
    xml = etree.tostring(element, encoding=str, with_tail=False).encode()
    start_tag, _, rest = xml.partition(b">")
    name = _plain_name(start_tag, namespace)
    if name and (b"x" not in rest or (b"xmlns" not in rest and b"xsi:" not in rest)):
        return name + rest
    # Looking for the prefixes that are declared, and then for attributes, is far quicker than a look at every tag.
    prefixes, last_colon = _DECLARED_PREFIX.findall(xml, 0, xml.rfind(b"=") + 1), xml.rfind(b":")
    if any(xml.find(b"<%b:" % prefix, 0, last_colon + 1) >= 0 for prefix in {b"xml", *prefixes}):
        xml = _PREFIX.sub(rb"\1", xml)
    kept: list[bytes] = []
    done = 0
    while (equals := xml.find(b"=", done)) >= 0:
        # The sign is in this tag, or in the text after it.
        opening = xml.rfind(b"<", 0, equals)
        closing = xml.index(b">", opening) + 1
        end = xml.find(b"<", closing) if closing < len(xml) else closing
        kept += xml[done:opening], _QUALIFIED_ATTRIBUTE.sub(b"", xml[opening:closing]), xml[closing:end]
        done = end
    return b"".join(kept) + xml[done:]
