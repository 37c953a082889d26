"""Reads bytes as the pipeline does, for the NACHA and Fedwire tests."""

import io

from banks.profile import Profile
from ingestion.formats import decoding
from ingestion.formats.options import Options
from ingestion.formats.reasons import Reason


class Read:
    def __init__(self, raw, decoder=decoding, **profile):
        self.records = list(decoder.decode(io.BytesIO(raw), Options(lambda sender, account: Profile(**profile))))
        self.rejections, self.warnings, self.messages = map(self._of, ("rejection", "warning", "message"))
        self.payments = [
            payment
            for payment in self._of("payment")
            if not any(r.offset <= payment.offset < r.offset + r.length for r in self.rejections)
        ]
        self.codes = [rejection.exception_code for rejection in self.rejections]
        self.warned = [warning.code for warning in self.warnings]
        self.amounts = [str(payment.amount) for payment in self.payments]
        assert Reason.DECODER_FAULT not in self.codes
        assert self.records[-1].record == "message"
        assert all(0 <= record.offset <= record.offset + record.length <= len(raw) for record in self.records)

    def _of(self, kind):
        return [record for record in self.records if record.record == kind]

    def content(self):
        """The payments, wherever they lay."""
        return [payment.model_dump(exclude={"offset", "length"}) for payment in self.payments]
