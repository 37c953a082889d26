"""Rebuilds a message's schema from the dataclasses that xsdata generated from it.

The source is read as a syntax tree and never run. The result accepts the same documents as the
official schema for the 2019 message versions; older ones nest choices in ways that the classes lose.
"""

import ast
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Comment, Element, SubElement, indent, tostring

PRIMITIVES = {
    "str": "xs:string",
    "bool": "xs:boolean",
    "bytes": "xs:base64Binary",
    "Decimal": "xs:decimal",
    "XmlDate": "xs:date",
    "XmlDateTime": "xs:dateTime",
    "XmlTime": "xs:time",
    "XmlPeriod": "xs:gYearMonth",
}
FACETS = {
    "length": "xs:length",
    "min_length": "xs:minLength",
    "max_length": "xs:maxLength",
    "pattern": "xs:pattern",
    "min_inclusive": "xs:minInclusive",
    "total_digits": "xs:totalDigits",
    "fraction_digits": "xs:fractionDigits",
}
STRUCTURE = {"name", "type", "namespace", "required", "min_occurs", "max_occurs", "format"}


@dataclass(frozen=True)
class Member:
    """One dataclass field: an element, an attribute, a wildcard, or the text of its class."""

    type_name: str
    repeats: bool
    metadata: dict[str, Any]

    @property
    def kind(self) -> str:
        return self.metadata.get("type", "Text")


def derive(source: str, *, origin: str) -> bytes:
    module = ast.parse(source)
    namespace = next(_constant(node.value) for node in module.body if isinstance(node, ast.Assign))
    schema = Element("xs:schema", xmlns=namespace, targetNamespace=namespace, elementFormDefault="qualified")
    schema.set("xmlns:xs", "http://www.w3.org/2001/XMLSchema")
    schema.append(Comment(f" DERIVED from {origin}. This is not the official ISO 20022 file. "))
    SubElement(schema, "xs:element", name="Document", type="Document")
    for node in module.body:
        if isinstance(node, ast.ClassDef):
            (_add_code_list if node.bases else _add_complex_type)(schema, node)
    indent(schema)
    return tostring(schema, encoding="UTF-8", xml_declaration=True)


def _add_code_list(schema: Element, enum: ast.ClassDef) -> None:
    codes = SubElement(SubElement(schema, "xs:simpleType", name=enum.name), "xs:restriction", base="xs:string")
    for node in enum.body:
        if isinstance(node, ast.Assign):
            SubElement(codes, "xs:enumeration", value=_constant(node.value))


def _add_complex_type(schema: Element, cls: ast.ClassDef) -> None:
    members = [_member(node) for node in cls.body if isinstance(node, ast.AnnAssign)]
    definition = SubElement(schema, "xs:complexType", name=cls.name)
    is_choice = cls.name.endswith("Choice")
    if members and members[0].kind == "Text":
        base = _type_of(schema, cls.name, members.pop(0))
        content = SubElement(SubElement(definition, "xs:simpleContent"), "xs:extension", base=base)
    else:
        content = SubElement(definition, "xs:choice" if is_choice else "xs:sequence")
    for member in members:
        metadata = member.metadata
        if member.kind == "Wildcard":
            SubElement(content, "xs:any", namespace=metadata["namespace"], processContents="lax")
            continue
        declared = {"name": metadata["name"], "type": _type_of(schema, cls.name, member)}
        required = is_choice or metadata.get("required", False)
        if member.kind == "Attribute":
            SubElement(content, "xs:attribute", declared, use="required" if required else "optional")
        else:
            least = metadata.get("min_occurs", 1 if required else 0)
            most = metadata.get("max_occurs", "unbounded" if member.repeats else 1)
            SubElement(content, "xs:element", declared, minOccurs=str(least), maxOccurs=str(most))


def _type_of(schema: Element, owner: str, member: Member) -> str:
    """The member's type, which is added to the schema where it restricts a primitive."""
    base = PRIMITIVES.get(member.type_name, member.type_name)
    # A key that we don't know raises here, rather than leave the schema looser than the original.
    facets = {FACETS[key]: str(value) for key, value in member.metadata.items() if key not in STRUCTURE}
    if not facets:
        return base
    name = f"{owner}_{member.metadata.get('name', 'Value')}"
    restriction = SubElement(SubElement(schema, "xs:simpleType", name=name), "xs:restriction", base=base)
    for facet, value in facets.items():
        SubElement(restriction, facet, value=value)
    return name


def _member(node: ast.AnnAssign) -> Member:
    names = {part.id for part in ast.walk(node.annotation) if isinstance(part, ast.Name)}
    (type_name,) = names - {"list"}
    table = next(part for part in ast.walk(node) if isinstance(part, ast.Dict))
    metadata = {_constant(key): _constant(value) for key, value in zip(table.keys, table.values, strict=True) if key}
    return Member(type_name, "list" in names, metadata)


def _constant(node: ast.expr) -> Any:
    """A literal, also where it is wrapped as in Decimal("0")."""
    return ast.literal_eval(node.args[0] if isinstance(node, ast.Call) else node)
