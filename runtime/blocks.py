"""Read Prefect's Secret blocks."""

from nightcast.runtime.connection import prepare_client
from nightcast.runtime.session import inside_flow
from nightcast.schemas.errors import InputError, NightcastError


def read_secret_block(name: str) -> str:
    """From the server that Prefect is set to use. Prefect is imported only if a study names a block."""
    if not inside_flow():
        prepare_client()
    from httpx import HTTPError
    from prefect.blocks.system import Secret

    try:
        return str(Secret.load(name, _sync=True).get())  # type: ignore[call-arg,union-attr]
    except (HTTPError, RuntimeError) as error:
        raise NightcastError(
            f'The Secret block "{name}" cannot be read from Prefect\'s server ({type(error).__name__}). '
            "Check PREFECT_API_URL and the server's password."
        ) from None
    except ValueError:
        raise InputError(
            f'Prefect has no Secret block "{name}". Check that PREFECT_API_URL names the server that holds it, '
            f'or save it with Secret(value=...).save("{name}").'
        ) from None
