"""Seconds as the command and the demo show them."""


def clock(seconds: float) -> str:
    """Hours, minutes and seconds. A step before the incision may have a negative time."""
    minutes, second = divmod(abs(whole := round(seconds)), 60)
    return f"{'-' if whole < 0 else ''}{minutes // 60}:{minutes % 60:02}:{second:02}"
