"""Try a server again where it may only have failed for the moment."""

from collections.abc import Callable
from typing import Any, TypeVar

from nightcast.schemas.errors import InputError, NightcastError
from nightcast.store.secrets import Address

RETRY_SECONDS = (1.0, 4.0, 15.0)

T = TypeVar("T")


def with_retries(address: Address, work: Callable[..., T], *arguments: Any) -> T:
    """`work(address, *arguments)`. An `InputError` is raised at once, since waiting does not cure it."""
    from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_chain, wait_fixed

    def attempt() -> T:
        with address.scrubbing():
            return work(address, *arguments)

    attempts = len(RETRY_SECONDS) + 1
    retrying = Retrying(
        retry=retry_if_exception(_may_pass),
        stop=stop_after_attempt(attempts),
        wait=wait_chain(*map(wait_fixed, RETRY_SECONDS)),
        reraise=True,
    )
    try:
        return retrying(attempt)
    except NightcastError as error:
        if not _may_pass(error):
            raise
        raise NightcastError(f"{error} All {attempts} attempts failed.") from None


def _may_pass(error: BaseException) -> bool:
    return isinstance(error, NightcastError) and not isinstance(error, InputError)
