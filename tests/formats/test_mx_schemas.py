import subprocess
import sys
from pathlib import Path

import pytest
from lxml import etree

from ingestion.formats.iso20022 import validate
from tests.formats.mx import app_header, entry, notification, only, pdu, read, refusal

XSD = Path(__file__).parents[2] / "xsd"
SCHEMAS = XSD / "schemas"


def rules(path):
    """What a schema allows below Document, with the names of its types resolved away."""
    types = {node.get("name"): node for node in etree.parse(path).iterfind("{*}*[@name]") if "Type" in node.tag}
    described = {}

    def of_type(name):
        if name in types and name not in described:
            described[name] = describe(types[name])
        return described.get(name, name)

    def describe(node):
        kind, children = etree.QName(node).localname, [describe(child) for child in node.iterchildren("{*}*")]
        if kind == "restriction":
            return (node.get("base"), frozenset(children)) if children else node.get("base")
        occurs = node.get("minOccurs", "1"), node.get("maxOccurs", "1")
        if kind in ("simpleType", "complexType", "sequence", "choice") and len(children) == 1 and occurs == ("1", "1"):
            return children[0]
        name = None if kind.endswith("Type") else node.get("name")
        facts = (node.get(key) for key in ("value", "use", "namespace", "processContents"))
        return kind, name, occurs, *facts, of_type(node.get("type") or node.get("base")), *children

    return of_type("Document")


def test_a_derived_schema_allows_exactly_what_the_official_one_does():
    official = rules(SCHEMAS / "camt.053.001.08.xsd")
    assert rules(SCHEMAS / "proof" / "camt.053.001.08.xsd") == official
    assert rules(SCHEMAS / "camt.053.001.07.xsd") != official


def test_derived_schemas_say_that_they_are():
    derived = {path.stem for path in SCHEMAS.glob("*.xsd") if b"DERIVED" in path.read_bytes()[:500]}
    assert derived == {"camt.029.001.09", "camt.055.001.08", "camt.056.001.08", "pacs.004.001.09"}


def test_fetching_again_needs_no_network_and_changes_nothing():
    before = {path: path.stat().st_mtime_ns for path in SCHEMAS.iterdir()}
    subprocess.run([sys.executable, XSD / "fetch.py"], env={"PIP_NO_INDEX": "1"}, check=True)
    assert {path: path.stat().st_mtime_ns for path in SCHEMAS.iterdir()} == before


@pytest.mark.parametrize(("place", "refused"), [(".", True), ("ALDRDEFF", True), ("OTHRGB2L", False)])
def test_a_schema_in_the_configured_folder_or_the_senders_own_wins(tmp_path, place, refused):
    stricter = (SCHEMAS / "camt.054.001.08.xsd").read_bytes().replace(b'maxLength value="35"', b'maxLength value="2"')
    (tmp_path / place).mkdir(exist_ok=True)
    (tmp_path / place / "camt.054.001.08.xsd").write_bytes(stricter)
    assert bool(only("rejection", read(pdu(notification()), schema_folder=tmp_path))) == refused


def test_an_unusable_schema_quarantines_its_messages(tmp_path):
    (tmp_path / "camt.054.001.08.xsd").write_text("<oops")
    assert refusal(read(notification(), schema_folder=tmp_path)) == "UNKNOWN_VERSION"


def test_an_outbound_message_is_validated_in_its_header_and_its_document():
    assert validate(pdu(app_header() + notification()).encode()) == []
    faults = validate(pdu(app_header(sender="nobody") + notification(entry("x"))).encode())
    assert [fault.partition(":")[0].rpartition("/")[2] for fault in faults] == ["BICFI", "Amt"]
    assert validate(pdu(app_header()).encode()) == ["The XML has no Document"]
