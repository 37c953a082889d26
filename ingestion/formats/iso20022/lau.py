"""Local authentication (LAU): HMAC-SHA256 with a key shared with the SWIFT interface, in the frame or as XML-DSig."""

import hashlib
import hmac
from base64 import b64encode

from lxml import etree

from ingestion.formats.iso20022.tree import Element, name_of
from ingestion.formats.reasons import Reason, Undecodable

_DSIG = "{http://www.w3.org/2000/09/xmldsig#}"
_EXCLUSIVE = "{http://www.w3.org/2001/10/xml-exc-c14n#}"


def frame_signature(xml: bytes, key: bytes) -> bytes:
    return b64encode(hmac.digest(key, xml, "sha256")[:16])


def check_frame_signature(xml: bytes, signature: bytes, keys: tuple[bytes, ...], *, offset: int) -> None:
    if not any(hmac.compare_digest(signature, frame_signature(xml, key)) for key in keys):
        detail = "The frame's LAU signature does not match its content under any configured key"
        raise Undecodable(Reason.BAD_SIGNATURE, detail, offset=offset, length=len(signature))


def check_xml_signature(xml: bytes, keys: tuple[bytes, ...]) -> None:
    """`xml` is in UTF-8, whatever it declares. The algorithms are fixed: those that it names are not consulted."""
    try:
        pdu = etree.fromstring(xml, etree.XMLParser(encoding="utf-8", resolve_entities=False))
        signature = pdu.find(f"{{*}}LAU/{_DSIG}Signature") if name_of(pdu) == "DataPDU" else None
        fault = "A LAU key is set, but the message is not signed" if signature is None else _fault(pdu, signature, keys)
    except (etree.XMLSyntaxError, etree.C14NError):
        fault = "A LAU key is set, but the XML is too damaged for a signature to be checked"
    if fault:
        raise Undecodable(Reason.BAD_SIGNATURE, fault)


def _fault(pdu: Element, signature: Element, keys: tuple[bytes, ...]) -> str:
    parts = list(signature.iterchildren("*"))
    # The digest leaves the signature out, so anything more inside it would be unsigned content.
    if [part.tag for part in parts] != [f"{_DSIG}SignedInfo", f"{_DSIG}SignatureValue"] or len(parts[1]):
        return "The LAU signature holds something other than SignedInfo and SignatureValue"
    info, value = parts
    signed = _canonical(info, info.find(f"{_DSIG}CanonicalizationMethod/{_EXCLUSIVE}InclusiveNamespaces"))
    if not any(_same(value.text, hmac.digest(key, signed, "sha256")) for key in keys):
        return "The LAU signature was not made with any configured key"
    digest = info.findtext(f"{_DSIG}Reference/{_DSIG}DigestValue")
    prefixes = info.find(f"{_DSIG}Reference//{_EXCLUSIVE}InclusiveNamespaces")
    # Only this one goes, and the text after it stays: the digest covers that.
    signature.tag = "{urn:reconweb}Enveloped"
    if len(pdu.findall(f".//{signature.tag}")) == 1:
        etree.strip_elements(pdu, signature.tag, with_tail=False)
    if not _same(digest, hashlib.sha256(_canonical(pdu, prefixes)).digest()):
        return "The message was changed after it was signed"
    return ""


def _canonical(element: Element, inclusive: Element | None) -> bytes:
    prefixes = None if inclusive is None else inclusive.get("PrefixList", "").split()
    return etree.tostring(element, method="c14n", exclusive=True, with_comments=False, inclusive_ns_prefixes=prefixes)


def _same(written: str | None, expected: bytes) -> bool:
    return hmac.compare_digest("".join((written or "").split()).encode(), b64encode(expected))
