from dataclasses import dataclass
from pathlib import Path

from banks.profile import Profile, ProfileLookup

_DEFAULT_PROFILE = Profile()


def _default_profile(sender: str, account: str) -> Profile:
    return _DEFAULT_PROFILE


@dataclass(frozen=True, slots=True)
class Options:
    """All that a decoder may know beside the bytes."""

    profile_for: ProfileLookup = _default_profile
    # With any key set, SWIFT traffic must be signed by one of them. Two are set while one replaces the other.
    lau_keys: tuple[bytes, ...] = ()
    # Official or bank-specific schemas, which win over the packaged ones.
    schema_folder: Path | None = None
    # The bytes came from the legacy service's own queue: they are its JSON, and need no signature.
    from_legacy_feed: bool = False
