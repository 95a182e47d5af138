"""The errors that Nightcast explains without a traceback."""


class NightcastError(Exception):
    """A failure whose message is written for the user."""

    exit_status = 1


class InputError(NightcastError):
    """The data or the settings are wrong. The message names the cause and the cure."""

    exit_status = 2


class TrainingError(NightcastError):
    """One model could not be trained or could not forecast; the others go on."""


def cause_of(error: object) -> str:
    """Nightcast's own messages stand alone; any other needs its type to make sense."""
    return str(error) if isinstance(error, NightcastError) else f"{type(error).__name__}: {error}"
