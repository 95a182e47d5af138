"""The errors that Nightcast explains without a traceback."""

import errno


class NightcastError(Exception):
    """A failure whose message is written for the user."""

    exit_status = 1


class InputError(NightcastError):
    """The data or the settings are wrong. The message names the cause and the cure."""

    exit_status = 2


class StaleData(InputError):
    """The feed has brought no new row for too long."""


class TrainingError(NightcastError):
    """One model could not be trained or could not forecast; the others go on."""


class DeliveryError(NightcastError):
    """The forecast is published, and has not reached every destination."""


def missing_extra(what: str, extra: str) -> InputError:
    return InputError(f'{what} needs an extra: install Nightcast with `pip install ".[{extra}]"`.')


def cause_of(error: object) -> str:
    """Nightcast's own messages stand alone; any other needs its type to make sense."""
    return str(error) if isinstance(error, NightcastError) else f"{type(error).__name__}: {error}"


def is_disk_fault(error: object) -> bool:
    """Whether the disk failed, which stops the run. Any other error in a model's step is that model's."""
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EIO)
