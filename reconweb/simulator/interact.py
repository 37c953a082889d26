"""The envelopes around an MX document: AppHdr, DataPDU and the InterAct frame. Also the network's ACK and NAK."""

import base64
import hmac
from xml.sax.saxutils import escape

from reconweb.simulator.ledger import Report

DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
_MOST_FRAMED_BYTES = 999_975


def frame(xml: bytes, lau_key: bytes | None = None) -> bytes:
    """Frames are joined into a file with nothing between them."""
    if len(xml) > _MOST_FRAMED_BYTES:
        raise ValueError('too large for an InterAct frame: split it into pages, or use envelope="bare"')
    signature = base64.b64encode(hmac.digest(lau_key, xml, "sha256")[:16]) if lau_key else bytes(24)
    return b"\x1f%06d%b%b" % (len(xml) + 24, signature, xml)


def ack(reference: str, *, lau_key: bytes | None = None) -> bytes:
    """Answers the message that we sent with this SenderReference."""
    return _transmission_report(reference, "NetworkAcked", "<PseudoAckNack>ACK</PseudoAckNack>", lau_key)


def nak(reference: str, *, code: str = "T02", text: str = "Message refused", lau_key: bytes | None = None) -> bytes:
    contents = (
        '<AckNack xmlns:SwGbl="urn:swift:snl:ns.SwGbl"><SwGbl:Status><SwGbl:StatusAttributes>'
        f"<SwGbl:Severity>Fatal</SwGbl:Severity><SwGbl:Code>{escape(code)}</SwGbl:Code>"
        f"<SwGbl:Text>{escape(text)}</SwGbl:Text></SwGbl:StatusAttributes></SwGbl:Status></AckNack>"
    )
    return _transmission_report(reference, "NetworkNacked", contents, lau_key)


def envelop(document: str, *, version: str, sender: str, identifier: str, report: Report) -> bytes:
    if report.envelope == "bare":
        return (DECLARATION + document).encode()
    identifier = escape(identifier)
    header = (
        f"<Saa:Message><Saa:SenderReference>{identifier}</Saa:SenderReference>"
        f"<Saa:MessageIdentifier>{version}</Saa:MessageIdentifier>"
        "<Saa:Format>MX</Saa:Format><Saa:SubFormat>Output</Saa:SubFormat>"
        f"<Saa:Sender>{_address(sender)}</Saa:Sender><Saa:Receiver>{_address(report.receiver)}</Saa:Receiver>"
        "<Saa:NetworkInfo><Saa:Priority>Normal</Saa:Priority>"
        f"<Saa:IsPossibleDuplicate>{str(report.duplicate).lower()}</Saa:IsPossibleDuplicate>"
        f"<Saa:Service>swift.finplus{'!pf' * report.test}</Saa:Service></Saa:NetworkInfo></Saa:Message>"
    )
    application_header = (
        '<AppHdr xmlns="urn:iso:std:iso:20022:tech:xsd:head.001.001.02">'
        f"<Fr><FIId>{institution(sender)}</FIId></Fr><To><FIId>{institution(report.receiver)}</FIId></To>"
        f"<BizMsgIdr>{identifier}</BizMsgIdr><MsgDefIdr>{version}</MsgDefIdr><BizSvc>swift.cbprplus.03</BizSvc>"
        f"<CreDt>{timestamp(report)}</CreDt>{'<PssblDplct>true</PssblDplct>' * report.duplicate}</AppHdr>"
    )
    pdu = _data_pdu(header, f"<Saa:Body>{application_header}\n{document}</Saa:Body>")
    return frame(pdu, report.lau_key) if report.envelope == "frame" else pdu


def institution(bic: str) -> str:
    return f"<FinInstnId><BICFI>{bic}</BICFI></FinInstnId>"


def timestamp(report: Report) -> str:
    return report.created.isoformat(timespec="seconds")


def _address(bic: str) -> str:
    bic = bic.ljust(11, "X")
    name = f"ou={bic[8:]},o={bic[:8]},o=swift".lower()
    return f"<Saa:DN>{name}</Saa:DN><Saa:FullName><Saa:X1>{bic}</Saa:X1></Saa:FullName>"


def _data_pdu(header: str, body: str = "") -> bytes:
    return (
        f'{DECLARATION}<Saa:DataPDU xmlns:Saa="urn:swift:saa:xsd:saa.2.0"><Saa:Revision>2.0.10</Saa:Revision>\n'
        f"<Saa:Header>{header}</Saa:Header>\n{body}</Saa:DataPDU>"
    ).encode()


def _transmission_report(reference: str, status: str, contents: str, lau_key: bytes | None) -> bytes:
    header = (
        f"<Saa:TransmissionReport><Saa:SenderReference>{escape(reference)}</Saa:SenderReference>"
        f"<Saa:NetworkDeliveryStatus>{status}</Saa:NetworkDeliveryStatus><Saa:Interventions><Saa:Intervention>"
        f"<Saa:IntvCategory>TransmissionReport</Saa:IntvCategory><Saa:Contents>{contents}</Saa:Contents>"
        "</Saa:Intervention></Saa:Interventions></Saa:TransmissionReport>"
    )
    return frame(_data_pdu(header), lau_key)
