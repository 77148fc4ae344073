"""The one exception that marks a user's mistake."""


class UserError(ValueError):
    """Bad input or a wrong request. The message says what was expected, found, and how to mend it."""
