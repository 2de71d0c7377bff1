"""Loops that numba compiles, for large inputs. Each has a plain twin where it is called, and a test of both.

Loading them takes about half a second, so a process uses them only once it has enough flows to win that back.
"""

_WORTHWHILE = 500_000  # flows
_flows = 0


def expect(flows: int) -> None:
    """Take note of work that has come, or is sure to."""
    global _flows
    _flows += flows


def wanted() -> bool:
    return _flows >= _WORTHWHILE
