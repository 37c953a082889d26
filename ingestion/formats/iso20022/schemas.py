"""Finds XSDs and validates against them.

A message's schema is `<version>.xsd` in the first of: the configured folder's sub-folder named by the
sender's BIC8, the configured folder, the packaged schemas. Nothing is ever downloaded.
"""

import re
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path

from lxml import etree

from ingestion.formats.iso20022.faults import faults_in_wide
from ingestion.formats.iso20022.tree import Element, name_of, path_of, qualifier_of
from ingestion.formats.reasons import Reason, Undecodable

_ROOT = Path(__file__).resolve().parents[3]
_PACKAGED = (_ROOT / "reconweb" / "xsd" / "schemas", _ROOT / "xsd" / "schemas")
_VERSION = re.compile(r"[a-z]{4}\.[0-9]{3}\.[0-9]{3}\.[0-9]{2}")
_BIC8 = re.compile(r"[A-Z0-9]{8}")
_QUALIFIER = re.compile(r"\{[a-zA-Z]+:[^}]*\}")
_STEP = re.compile(r"/([^/\[]+)(?:\[([0-9]+)\])?")


class SchemasMissing(OSError):
    """The installation is incomplete. No file is at fault, so none is refused."""


@dataclass(frozen=True, slots=True)
class Violation:
    element: Element
    message: str
    # Its place is wrong, rather than its value.
    misplaced: bool


class Schema:
    def __init__(self, path: Path) -> None:
        self._path = path
        definition = etree.fromstring(path.read_bytes(), base_url=str(path))
        self.namespace = definition.get("targetNamespace", "")
        self._validator = etree.XMLSchema(definition)
        # The validator has one error log for all threads.
        self._lock = threading.Lock()

    @property
    def is_packaged(self) -> bool:
        return self._path.parent in _PACKAGED

    def accepts_without_namespace(self, element: Element) -> bool:
        """Whether XML with no namespace would be valid if all its tags were in ours.

        Only for a packaged schema, which names its namespace in its first tag alone. A bank's may lean on it anywhere.
        """
        with self._lock:
            return bool(self._without_namespace.validate(element))

    @cached_property
    def _without_namespace(self) -> etree.XMLSchema:
        declarations = rb'\s(?:xmlns|targetNamespace)="%b"' % re.escape(self.namespace.encode())
        return etree.XMLSchema(etree.fromstring(re.sub(declarations, b"", self._path.read_bytes())))

    def violations(self, element: Element, *, wide: bool = False) -> list[Violation]:
        """With `wide` they are the same, and found sooner where some element has thousands of children."""
        return [
            Violation(
                element=faulty,
                message=_QUALIFIER.sub("", error.message),
                misplaced=error.type == etree.ErrorTypes.SCHEMAV_ELEMENT_CONTENT,
            )
            for faulty, error in (faults_in_wide(element, self._validator) if wide else self._faults(element))
        ]

    def _faults(self, element: Element) -> list[tuple[Element, etree._LogEntry]]:
        with self._lock:
            if self._validator.validate(element):
                return []
            errors = list(self._validator.error_log)
        # A batch may have the same fault in each of its parts.
        children = cache(_children)
        return [(_follow(element, error.path or "", children), error) for error in errors]


@lru_cache(maxsize=256)
def version_in(namespace: str) -> str:
    """Such as "camt.054.001.08", or "" for a namespace that names no message."""
    found = _VERSION.search(namespace)
    return found[0] if found else ""


def find(version: str, *, folder: Path | None, sender: str = "") -> Schema | None:
    if folder is not None:
        for place in (folder / sender[:8], folder) if _BIC8.match(sender) else (folder,):
            path = place / f"{version}.xsd"
            if path.is_file():
                return _load(path, path.stat().st_mtime_ns)
    packaged = _packaged().get(version)
    return _load(packaged, 0) if packaged else None


def validate(xml: bytes, *, schema_folder: Path | None = None, bank: str = "") -> list[str]:
    """What is wrong with each AppHdr and Document in an outbound message, one line a fault. Empty if it is valid."""
    try:
        root = etree.fromstring(xml, etree.XMLParser(resolve_entities=False))
    except etree.XMLSyntaxError as error:
        return [f"The XML is not well-formed: {error.msg}"]
    if root.getroottree().docinfo.doctype:
        return ["The XML has a DOCTYPE"]
    parts = list(root.iter("{*}AppHdr", "{*}Document"))
    faults = [] if any(name_of(part) == "Document" for part in parts) else ["The XML has no Document"]
    for part in parts:
        version = version_in(qualifier_of(part))
        schema = find(version, folder=schema_folder, sender=bank) if version else None
        if schema is None:
            faults.append(f"No schema is installed for {part.tag!s}")
        else:
            faults += [f"{path_of(fault.element)}: {fault.message}" for fault in schema.violations(part)]
    return faults


@cache
def _packaged() -> dict[str, Path]:
    for folder in _PACKAGED:
        if paths := {path.stem: path for path in folder.glob("*.xsd")}:
            return paths
    raise SchemasMissing("The ISO 20022 schemas are not installed: run `python xsd/fetch.py`")


@lru_cache(maxsize=64)
def _load(path: Path, modified: int) -> Schema:
    try:
        return Schema(path)
    except etree.LxmlError as error:
        raise Undecodable(Reason.UNKNOWN_VERSION, f"The installed schema {path.name} is unusable: {error}") from None


def _children(element: Element, step: str) -> list[Element]:
    return list(element.iterchildren("*" if step == "*" else "{*}" + step.rpartition(":")[2]))


def _follow(element: Element, path: str, children: Callable[[Element, str], list[Element]]) -> Element:
    """The element that libxml2 names as /*/*[2] or /p:Document/p:Stmt[2], counted from the validated one."""
    for step, position in _STEP.findall(path)[1:]:
        alike, index = children(element, step), int(position or 1) - 1
        element = alike[index] if index < len(alike) else element
    return element
