"""The errors that input can cause."""


class HypertempoError(ValueError):
    """Input that hypertempo cannot use. The message says what to change."""


class LimitError(HypertempoError):
    """A valid request that is past a stated limit. The message gives its size and the limit."""
