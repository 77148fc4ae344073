"""The one exception that marks a user's mistake."""


class UserError(ValueError):
    """Its message says what was expected, what was found, and how to mend it."""
