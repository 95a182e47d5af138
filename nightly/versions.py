"""Describe a model version, prove that a stored one still works, and follow the data's rescaling."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from nightcast.evaluation.ahead import forecast_ahead
from nightcast.evaluation.bundle import Bundle
from nightcast.models.scaler import Scaler
from nightcast.nightly.ledger import VALUES
from nightcast.nightly.rows import observed
from nightcast.schemas.errors import InputError
from nightcast.schemas.models import ModelSpec
from nightcast.schemas.panel import columns
from nightcast.schemas.plan import IssueSettings, Plan
from nightcast.schemas.registry import RefitKind, ScaleFactors, Version, timestamp
from nightcast.store.code import installed_versions
from nightcast.store.files import list_digests
from nightcast.store.tables import drop_unused_categories

SAMPLE_SERIES = 3
# Of the target's spread. Other processors and library releases round differently.
TOLERANCE = 0.01
CURE = "Restore it from a backup, run `nightcast rollback`, or train anew with `nightcast retrain --accept`."


def describe_version(
    name: str, bundle: Bundle, refit: RefitKind, basis: Version | Plan, trained_to: str, data: dict[str, str]
) -> Version:
    """`basis` is the plan of a full refit, and otherwise the version whose choice of models it keeps."""
    manifest, parent = bundle.manifest, basis if isinstance(basis, Version) else None
    return Version(
        name=name,
        created=timestamp(),
        model=manifest.choice.name,
        training=refit,
        parent=parent.name if parent else None,
        warm_starts=parent.warm_starts + 1 if parent and refit == "warm" else 0,
        learns=bool(_scaled_members(bundle)),
        inputs=manifest.columns,
        cutoff=manifest.cutoff,
        trained_to=trained_to,
        problem=manifest.problem,
        plan=basis.plan if isinstance(basis, Version) else basis.as_published(),
        data=data,
        libraries=installed_versions(),
    )


def sample_rows(bundle: Bundle, panel: pd.DataFrame) -> pd.DataFrame:
    """A few series' last rows."""
    seen = observed(panel)
    origin, horizon = seen["step"].max(), bundle.manifest.problem.horizon
    # Far enough back that the sample's horizon has its known inputs, so the chosen model is the one tried.
    if ((seen["step"] == origin - horizon) & seen["series"].duplicated()).any():
        origin -= horizon
    chosen = seen.loc[seen["step"] == origin, "series"].iloc[:SAMPLE_SERIES]
    is_recent = panel["step"].between(origin - bundle.steps_read, origin + horizon)
    rows = drop_unused_categories(panel[is_recent & panel["series"].isin(chosen)].reset_index(drop=True))
    rows.loc[rows["step"] > origin, rows.columns.str.match("target:|past:")] = np.nan
    return rows


def sample_forecast(bundle: Bundle, rows: pd.DataFrame, user_models: Mapping[str, ModelSpec]) -> pd.DataFrame:
    settings = IssueSettings(user_models=dict(user_models))
    return forecast_ahead(bundle, rows, bundle.manifest.layout, None, settings).forecast


def check_files(folder: Path) -> Version:
    record, found = Version.read(folder / "version.json"), list_digests(folder)
    if damaged := [name for name, digest in record.files.items() if found.get(name) != digest]:
        raise InputError(f"Model version {record.name} is damaged: {folder / damaged[0]} has changed. {CURE}")
    return record


def check_sample(name: str, found: pd.DataFrame, expected: pd.DataFrame, rows: pd.DataFrame) -> None:
    spread = ("target:" + expected["target"]).map(rows.std(numeric_only=True)).fillna(0).to_numpy()[:, None]
    if len(found) != len(expected) or not np.allclose(
        found[VALUES], expected[VALUES], rtol=1e-5, atol=TOLERANCE * spread + 1e-9, equal_nan=True
    ):
        raise InputError(
            f"Model version {name} no longer repeats its sample prediction. Install the library "
            "versions that its version.json lists, or train anew with `nightcast retrain --accept`."
        )


def rescale_members(bundle: Bundle, factors: ScaleFactors) -> None:
    """Multiply the scalers as the data was multiplied, so that each model sees what it always saw."""
    for folder in _scaled_members(bundle):
        scaler = Scaler.load(folder)
        table = pd.DataFrame(factors).reindex(index=scaler.series, columns=scaler.encoding.numbers)
        by = table.fillna(1.0).to_numpy(float)
        days = scaler.special_days
        if days:
            targets = columns(scaler.encoding.numbers, "target")
            days = days.rescaled(
                table.reindex(index=days.series, columns=targets).fillna(1.0).to_numpy(float)
            )
        Scaler(scaler.encoding, scaler.series, scaler.offset * by, scaler.scale * by, days).save(folder)


def _scaled_members(bundle: Bundle) -> list[Path]:
    """Every model that learns has a scaler, and no other has."""
    return [folder for folder in bundle.members.values() if (folder / "scaler.json").exists()]
