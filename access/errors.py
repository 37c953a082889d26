class Refused(Exception):
    """An operation declined, and changed nothing. The text is for the person who asked."""


class Stale(Refused):
    """The thing changed after the person or program last saw it."""
