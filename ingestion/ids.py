import hashlib


def content_id(*parts: object) -> str:
    """Ids come from content alone, so the same files give the same ids on any installation."""
    return hashlib.sha256("\x1f".join(map(str, parts)).encode()).hexdigest()[:32]
