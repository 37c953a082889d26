"""Writes what surrounds a Document: the business header (AppHdr) and the DataPDU. `frames.frame` goes around that."""

from dataclasses import dataclass
from datetime import datetime
from xml.sax.saxutils import escape

from banks.identifiers import bic11

DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'


@dataclass(frozen=True, kw_only=True)
class Heading:
    sender: str
    receiver: str
    message_id: str
    # With its offset.
    created: datetime
    # What the network's ACK or NAK will name, where that is not the message id.
    sender_reference: str = ""
    possible_duplicate: bool = False
    service: str = "swift.finplus"
    business_service: str = "swift.cbprplus.03"

    @property
    def timestamp(self) -> str:
        return self.created.isoformat(timespec="seconds")


def message_pdu(document: str, *, version: str, heading: Heading, to_swift: bool = True) -> bytes:
    business_service = escape(heading.business_service)
    request = (
        f"<Saa:SWIFTNetNetworkInfo><Saa:RequestType>{version}</Saa:RequestType>"
        f"<Saa:RequestSubtype>{business_service}</Saa:RequestSubtype></Saa:SWIFTNetNetworkInfo>"
    )
    reference = escape(heading.sender_reference or heading.message_id)
    header = (
        f"<Saa:Message><Saa:SenderReference>{reference}</Saa:SenderReference>"
        f"<Saa:MessageIdentifier>{version}</Saa:MessageIdentifier>"
        f"<Saa:Format>MX</Saa:Format><Saa:SubFormat>{'Input' if to_swift else 'Output'}</Saa:SubFormat>"
        f"<Saa:Sender>{_address(heading.sender)}</Saa:Sender><Saa:Receiver>{_address(heading.receiver)}</Saa:Receiver>"
        "<Saa:NetworkInfo><Saa:Priority>Normal</Saa:Priority>"
        f"<Saa:IsPossibleDuplicate>{str(heading.possible_duplicate).lower()}</Saa:IsPossibleDuplicate>"
        f"<Saa:Service>{escape(heading.service)}</Saa:Service>{request * to_swift}</Saa:NetworkInfo></Saa:Message>"
    )
    app_header = (
        '<AppHdr xmlns="urn:iso:std:iso:20022:tech:xsd:head.001.001.02">'
        f"<Fr><FIId>{institution(heading.sender)}</FIId></Fr><To><FIId>{institution(heading.receiver)}</FIId></To>"
        f"<BizMsgIdr>{escape(heading.message_id)}</BizMsgIdr><MsgDefIdr>{version}</MsgDefIdr>"
        f"<BizSvc>{business_service}</BizSvc><CreDt>{heading.timestamp}</CreDt>"
        f"{'<PssblDplct>true</PssblDplct>' * heading.possible_duplicate}</AppHdr>"
    )
    return data_pdu(header, f"<Saa:Body>{app_header}\n{document}</Saa:Body>")


def data_pdu(header: str, body: str = "") -> bytes:
    return (
        f'{DECLARATION}<Saa:DataPDU xmlns:Saa="urn:swift:saa:xsd:saa.2.0"><Saa:Revision>2.0.10</Saa:Revision>\n'
        f"<Saa:Header>{header}</Saa:Header>\n{body}</Saa:DataPDU>"
    ).encode()


def institution(bic: str) -> str:
    return f"<FinInstnId><BICFI>{escape(bic)}</BICFI></FinInstnId>"


def _address(bic: str) -> str:
    bic = bic11(bic)
    name = f"ou={bic[8:]},o={bic[:8]},o=swift".lower()
    return f"<Saa:DN>{escape(name)}</Saa:DN><Saa:FullName><Saa:X1>{escape(bic)}</Saa:X1></Saa:FullName>"
