"""The errors that the command line prints as one message, without a traceback."""


class DihmmError(Exception):
    """A problem that the message alone lets the user put right."""


class InputError(DihmmError, ValueError):
    """Data, settings or a selection that cannot be used as given."""


class StoreError(DihmmError):
    """A store that is missing, damaged, busy, or of a newer format."""
