"""The errors that users see."""


class GraphoptError(Exception):
    """Bad input or bad usage. The message names the cause and the remedy."""


class MissingSlotError(GraphoptError, LookupError):
    """An op lacks an operand that it cannot do without."""

    def __init__(self, fault: str) -> None:
        super().__init__(f"the program is damaged: {fault}. Export the model again.")
        self.fault = fault


class BrokenGraphError(Exception):
    """A pass left a graph that is not a valid program."""
