class InputError(ValueError):
    """Bad usage or input: exit code 2. The message names the input."""


class RunError(RuntimeError):
    """A failure while running: exit code 3."""
