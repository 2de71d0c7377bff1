"""The error that users are meant to read."""


class FlowprismError(Exception):
    """An input, a setting or a broker cannot be used. The message names the cause and, if known, the fix."""


class Misfit(FlowprismError):
    """A window is not of the length or the sort that the model is for."""
