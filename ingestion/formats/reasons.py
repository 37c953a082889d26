"""Why bytes are refused. The codes are stable: scripts and reports rely on them."""

from enum import StrEnum, auto


class Reason(StrEnum):
    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[str]) -> str:
        return name

    EMPTY_FILE = auto()
    UNKNOWN_FORMAT = auto()
    AMBIGUOUS_FORMAT = auto()
    LIMIT_EXCEEDED = auto()
    TRUNCATED = auto()
    BAD_FRAME = auto()
    BAD_SIGNATURE = auto()
    BAD_ENCODING = auto()
    MIXED_ENCODING = auto()
    MALFORMED_XML = auto()
    DOCTYPE_REFUSED = auto()
    SCHEMA_VIOLATION = auto()
    MISSING_NAMESPACE = auto()
    UNKNOWN_VERSION = auto()
    VERSION_NOT_ALLOWED = auto()
    MISSING_FIELD = auto()
    INVALID_FIELD = auto()
    INVALID_AMOUNT = auto()
    INVALID_CURRENCY = auto()
    CURRENCY_MISMATCH = auto()
    INVALID_DATE = auto()
    OUT_OF_ORDER = auto()
    RECORD_LENGTH = auto()
    INVALID_TRANSACTION_CODE = auto()
    CHECK_DIGIT = auto()
    CONTROL_TOTAL_MISMATCH = auto()
    DECODER_FAULT = auto()
    # Found after decoding.
    UNKNOWN_ACCOUNT = auto()
    WORKER_CRASH = auto()


class Undecodable(Exception):
    """Raised inside a decoder, and turned into a `Rejection` of the smallest unit in doubt."""

    def __init__(
        self,
        reason: Reason,
        detail: str,
        *,
        offset: int | None = None,
        length: int = 1,
        line: int | None = None,
        path: str = "",
    ) -> None:
        super().__init__(detail)
        self.reason, self.detail = reason, detail
        self.offset, self.length, self.line, self.path = offset, length, line, path
