"""The one error that this package raises on purpose. Importing it does not load torch."""


class ModelError(Exception):
    """A model cannot be trained, read or used. The message is meant for the user."""
