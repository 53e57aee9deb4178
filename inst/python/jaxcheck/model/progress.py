"""How long-running work tells of itself."""

from collections.abc import Callable

Progress = Callable[[str], None]  # it is given the name of each step


class Printed(str):
    """In place of a step: a line that the user's own script has printed, and that should stay."""
