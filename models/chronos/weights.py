"""Finding, checking and keeping the weights of Chronos-2. They are all that comes in, and no data goes out."""

import os
import shutil
import threading
import warnings
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path

from nightcast.models.backend import environment_variable
from nightcast.schemas.errors import TrainingError, is_disk_fault
from nightcast.store.files import atomic_write, digest_file, digest_value

REPOSITORY = "amazon/chronos-2"
FILE = "model.safetensors"
SHA256 = "ddcda3c7508bf2528087723e98a20707cc04b7f370ae275a9fd88078ddba4f42"
_SECONDS_TO_ANSWER = 4

# In a notebook without widgets, importing the hub warns that its progress bar will be plain text.
warnings.filterwarnings("ignore", "IProgress not found", module="tqdm")


class WeightsUnavailable(TrainingError):
    """The pretrained model cannot run. The message names the cause and the cure."""


def find_weights(folder: str | Path | None = None) -> Path:
    """The checked file: in `folder` if one is named, else in the Hugging Face cache, else downloaded into it."""
    path = _in_folder(Path(folder).expanduser()) if folder else _in_cache() or _download()
    if not _has_right_hash(path):
        raise WeightsUnavailable(
            f"{path.resolve()} is damaged, or is not the weights of Chronos-2: its SHA-256 should be {SHA256}. "
            f"Delete it, and download {FILE} of {REPOSITORY} again."
        )
    return path


def keep_weights(weights: Path, folder: Path) -> Path:
    """Store the weights once in `folder`, under their hash. From then on `find_weights(folder)` needs nothing else."""
    kept = folder / _name_by_hash()
    if not (kept.is_file() and _has_right_hash(kept)):
        with atomic_write(kept, durable=True) as draft:
            try:
                os.link(weights.resolve(), draft)  # the cache's entry is a symbolic link
            except OSError:  # another disk, or one without links
                shutil.copyfile(weights, draft)
    return kept


def _name_by_hash() -> str:
    return f"{SHA256}.safetensors"


def _in_folder(folder: Path) -> Path:
    for name in (_name_by_hash(), FILE):
        if (folder / name).is_file():
            return folder / name
    raise WeightsUnavailable(
        f"There is no {FILE} in {folder}. "
        f"Put the weights of Chronos-2 there with `hf download {REPOSITORY} {FILE} --local-dir {folder}`."
    )


def _in_cache() -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(REPOSITORY, FILE)
    return Path(found) if isinstance(found, str) else None


def _download() -> Path:
    from huggingface_hub import constants, hf_hub_download

    try:
        with _hub_settings():
            _await_answer()
            return Path(hf_hub_download(REPOSITORY, FILE, token=False))
    except Exception as error:  # the hub, its HTTP client and its transfer library share no base class
        if is_disk_fault(error):
            raise
        raise WeightsUnavailable(
            f"The weights of Chronos-2 (478 MB) could not be downloaded from {constants.ENDPOINT} "
            f"({type(error).__name__}: {' '.join(str(error).split())}). Run once with a network, or run "
            f"`hf download {REPOSITORY} {FILE} --local-dir FOLDER` elsewhere and name that folder in the "
            "model's settings."
        ) from error


def _await_answer() -> None:
    """Fail quickly if the hub is out of reach. A download retries for minutes, and no timeout covers a name lookup."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    answer: Future[object] = Future()

    def ask() -> None:
        try:
            answer.set_result(get_hf_file_metadata(hf_hub_url(REPOSITORY, FILE), token=False, timeout=60))
        except Exception as error:
            answer.set_exception(error)

    thread = threading.Thread(target=ask, daemon=True)
    thread.start()
    thread.join(_SECONDS_TO_ANSWER)
    if not answer.done():
        raise TimeoutError(f"no answer in {_SECONDS_TO_ANSWER} seconds")
    answer.result()


@contextmanager
def _hub_settings() -> Iterator[None]:
    """No usage reports and no endless wait. The hub has read its variables by now; its transfer library has not."""
    from huggingface_hub import constants

    before = constants.HF_HUB_DISABLE_TELEMETRY, constants.HF_HUB_ETAG_TIMEOUT
    constants.HF_HUB_DISABLE_TELEMETRY, constants.HF_HUB_ETAG_TIMEOUT = True, constants.DEFAULT_ETAG_TIMEOUT
    try:
        with environment_variable("HF_HUB_DISABLE_TELEMETRY", "1"):
            yield
    finally:
        constants.HF_HUB_DISABLE_TELEMETRY, constants.HF_HUB_ETAG_TIMEOUT = before


def _has_right_hash(path: Path) -> bool:
    """A file that has passed leaves an empty receipt in the cache, and is not read again until it changes."""
    from huggingface_hub import constants

    status = path.stat()
    identity = digest_value([SHA256, status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns])
    receipt = Path(constants.HF_ASSETS_CACHE, "nightcast", "checked", "weights", identity)
    if os.access(receipt, os.F_OK):
        return True
    if digest_file(path) != SHA256:
        return False
    with suppress(OSError):  # with a read-only home, it is read every time
        receipt.parent.mkdir(parents=True, exist_ok=True)
        receipt.touch()
    return True
