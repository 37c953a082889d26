"""Sources, and the message types within each."""

from enum import StrEnum


class Source(StrEnum):
    MT = "mt"
    MX = "mx"

    @property
    def other(self) -> "Source":
        return Source.MX if self is Source.MT else Source.MT


PAUSED = "paused"
SOURCE_LABELS: dict[str, str] = {Source.MT.value: "MT", Source.MX.value: "MX"}
SETTING_LABELS = SOURCE_LABELS | {PAUSED: "Paused"}


class Channel(StrEnum):
    MT942 = "mt942"
    MT910 = "mt900/910"
    MT940 = "mt940/950"
    LEGACY = "legacy"
    CAMT052 = "camt.052"
    CAMT054 = "camt.054"
    CAMT053 = "camt.053"


CHANNEL_LABELS: dict[str, str] = {c.value: c.upper() if c.startswith("mt") else c.value for c in Channel} | {
    Channel.LEGACY.value: "Legacy feed"
}
SOURCE_OF: dict[str, Source] = {c: Source.MX if c.startswith("camt") else Source.MT for c in Channel}
STATEMENT_CHANNELS: frozenset[str] = frozenset({Channel.MT940, Channel.CAMT053})
INTRADAY_CHANNELS: frozenset[str] = frozenset(Channel) - STATEMENT_CHANNELS
# Only these can list the whole day so far. A notification tells of its own entries alone.
REPORT_CHANNELS: frozenset[str] = frozenset({Channel.MT942, Channel.CAMT052})

_BY_TYPE = {
    "MT942": Channel.MT942,
    "MT900": Channel.MT910,
    "MT910": Channel.MT910,
    "MT940": Channel.MT940,
    "MT950": Channel.MT940,
}


def channel_of(source_format: str, format_version: str) -> Channel:
    if source_format == "legacy":
        return Channel.LEGACY
    return _BY_TYPE[format_version] if source_format == "mt" else Channel(format_version[:8])
