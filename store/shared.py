"""Large files that stored models share, such as pretrained weights. They are kept once in an artifacts folder."""

from pathlib import Path

FOLDER = ".shared"
# In a copy of a model that lives elsewhere, this file names the folder.
POINTER = "shared.txt"


def find_shared(model: Path, pattern: str) -> Path | None:
    """The shared folder that holds such a file, for the model that is stored in this folder."""
    for parent in model.resolve().parents:
        pointer = parent / POINTER
        folder = Path(pointer.read_text(encoding="utf-8")) if pointer.is_file() else parent / FOLDER
        if folder.is_dir() and any(folder.glob(pattern)):
            return folder
    return None
