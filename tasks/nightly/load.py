"""Take a version out of the registry."""

import shutil
from pathlib import Path

import pandas as pd

from nightcast.evaluation.bundle import Bundle
from nightcast.models.kinds import built_in_modules
from nightcast.nightly.versions import check_files, check_sample, rescale_members, sample_forecast
from nightcast.schemas.models import ModelSpec
from nightcast.schemas.registry import ScaleFactors
from nightcast.store.shared import FOLDER, POINTER
from nightcast.tasks.outputs import PackagedModel, Sample, StoredVersion
from nightcast.tasks.step import step


@step(PackagedModel, uses=built_in_modules("forecast"))
def load(out: Path, version: StoredVersion, factors: ScaleFactors, user_models: dict[str, ModelSpec]) -> None:
    """Write its model in the data's present units, once its files are whole and it repeats its sample."""
    record, stored = check_files(version.folder), Sample.of(version / "sample")
    rows = stored.read()
    found = sample_forecast(Bundle.load(version / "model"), rows, user_models)
    check_sample(record.name, found, pd.read_parquet(stored / Sample.FORECAST), rows)
    shutil.copytree(version / "model", out, dirs_exist_ok=True)
    if (shared := version.folder.parents[3] / FOLDER).is_dir():
        (out / POINTER).write_text(str(shared), encoding="utf-8")
    if factors:
        rescale_members(Bundle.load(out), factors)
