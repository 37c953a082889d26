import io

from ingestion.formats.decoding import decode
from ingestion.formats.options import Options


def read(raw, **options):
    return list(decode(io.BytesIO(raw), Options(**options)))


def only(kind, records):
    return [record for record in records if record.record == kind]
