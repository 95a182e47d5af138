"""Make the parts of a model version, prove that a stored one still works, and follow the data's rescaling."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from nightcast.models.bundle import Bundle
from nightcast.models.interface import lookback_of
from nightcast.models.predictor import Fit
from nightcast.models.scaler import Scaler
from nightcast.schemas.errors import InputError, TrainingError
from nightcast.schemas.models import LOCAL
from nightcast.schemas.plan import Plan
from nightcast.schemas.registry import Factors, Training, Version, timestamp
from nightcast.store.code import installed_versions
from nightcast.store.files import list_digests
from nightcast.store.refs import Ref
from nightcast.store.sources import Sources
from nightcast.store.tables import drop_unused_categories
from nightcast.tasks.issue import issue
from nightcast.tasks.nightly.ledger import VALUES
from nightcast.tasks.nightly.rows import PANEL, observed
from nightcast.tasks.step import step

SAMPLE_SERIES = 3
# Of the target's spread. Other processors and library releases round differently.
TOLERANCE = 0.01
CURE = "Restore it from a backup, run `nightcast rollback`, or train anew with `nightcast retrain --accept`."


@step
def sample(out: Path, model: Ref, rows: Ref) -> None:
    """Write a few series' last rows and the model's forecast from them."""
    manifest, panel = Bundle.load(model.folder).manifest, pd.read_parquet(rows / PANEL)
    reach = max(manifest.lookback, *(lookback_of(fit.spec) for fit in member_fits(model.folder).values()))
    seen = observed(panel)
    origin, horizon = seen["step"].max(), manifest.problem.horizon
    # Far enough back that the sample's horizon has its known inputs, so the chosen model is the one tried.
    if ((seen["step"] == origin - horizon) & seen["series"].duplicated()).any():
        origin -= horizon
    chosen = seen.loc[seen["step"] == origin, "series"].iloc[:SAMPLE_SERIES]
    recent = panel["step"].between(origin - reach - manifest.problem.max_gap, origin + horizon)
    panel = drop_unused_categories(panel[recent & panel["series"].isin(chosen)])
    panel.loc[panel["step"] > origin, panel.columns.str.match("target:|past:")] = np.nan
    panel.to_parquet(out / PANEL, index=False)
    forecast = _forecast(model.folder, out)
    if not np.isfinite(forecast["forecast"]).all():
        raise TrainingError("its forecasts are not finite")
    forecast.to_parquet(out / "forecast.parquet")


@step
def load(out: Path, version: Ref, factors: Factors) -> None:
    """Write a version's `Bundle`, once its files are whole and it repeats its sample prediction.

    Where the data has since been multiplied by `factors`, so are its scalers, and it sees what it always saw.
    """
    record, found = check_files(version.folder), _forecast(version / "model", version / "sample")
    expected, rows = (pd.read_parquet(version / "sample" / name) for name in ("forecast.parquet", PANEL))
    spread = ("target:" + expected["target"]).map(rows.std(numeric_only=True)).fillna(0).to_numpy()[:, None]
    if len(found) != len(expected) or not np.allclose(
        found[VALUES], expected[VALUES], rtol=1e-5, atol=TOLERANCE * spread + 1e-9, equal_nan=True
    ):
        raise InputError(
            f"Model version {record.name} no longer repeats its sample prediction. Install the library "
            "versions that its version.json lists, or train anew with `nightcast retrain --accept`."
        )
    shutil.copytree(version / "model", out, dirs_exist_ok=True)
    for path in out.glob("members/*/scaler.json") if factors else ():
        scaler = Scaler.load(path.parent)
        by = pd.DataFrame(factors).reindex(index=scaler.series, columns=scaler.encoding.numbers).fillna(1.0)
        offset, scale = (part * by.to_numpy(float) for part in (scaler.offset, scaler.scale))
        Scaler(scaler.encoding, scaler.series, offset, scale).save(path.parent)


def check_files(folder: Path) -> Version:
    record, found = Version.read(folder / "version.json"), list_digests(folder)
    if damaged := [name for name, digest in record.files.items() if found.get(name) != digest]:
        raise InputError(f"Model version {record.name} is damaged: {folder / damaged[0]} has changed. {CURE}")
    return record


def describe_version(
    name: str, model: Ref, training: Training, basis: Version | Plan, time: str, sources: Sources
) -> Version:
    """`basis` is the plan of a full refit, and otherwise the version whose choice of models it keeps."""
    manifest, parent = Bundle.load(model.folder).manifest, basis if isinstance(basis, Version) else None
    return Version(
        name=name,
        created=timestamp(),
        model=manifest.choice.name,
        training=training,
        parent=parent.name if parent else None,
        warm_starts=parent.warm_starts + 1 if parent and training == "warm" else 0,
        learns=any(fit.spec.kind not in LOCAL for fit in member_fits(model.folder).values()),
        inputs=manifest.columns,
        cutoff=manifest.cutoff,
        trained_to=time,
        problem=manifest.problem,
        plan=parent.plan if parent else basis.model_dump(mode="json", exclude={"notes"}),
        data=sources.hashes,
        libraries=installed_versions(),
    )


def member_fits(model: Path) -> dict[str, Fit]:
    return {path.parent.name: Fit.read(path) for path in sorted(model.glob("members/*/fit.json"))}


def _forecast(model: Path, rows: Path) -> pd.DataFrame:
    with tempfile.TemporaryDirectory(prefix="nightcast-") as scratch:
        return pd.read_parquet(issue(Path(scratch), Ref(model, ""), Ref(rows, "")) / "forecast.parquet")
