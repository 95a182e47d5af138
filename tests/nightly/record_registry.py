"""Record a registry in today's format, with every kind of model: python tests/nightly/record_registry.py

A recorded registry stands for what users have stored. Once its format is released, never record it again.
"""

import json
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import nightcast
from nightcast.schemas.manifest import Manifest
from nightcast.schemas.registry import FORMAT
from nightcast.store.files import list_digests, remove
from nightcast.store.registry import Registry
from nightcast.tasks.nightly.sample import sample
from nightcast.tasks.outputs import PackagedModel, Rows

HORIZON = 3
NETWORKS = ("mlp", "rnn", "lstm", "gru", "cnn", "cnn_rnn")
TINY = {"units": [3], "filters": 2, "epochs": 2}
MODELS = {kind: {"kind": kind} for kind in ("ridge", "trees", "smoothing", "calendar", "pretrained")}
MODELS |= {f"plain_{kind}": {"kind": kind, "recipe": "plain", **TINY} for kind in NETWORKS}
MODELS |= {kind: {"kind": kind, **TINY} for kind in NETWORKS}
MODELS["pretrained"]["precision"] = "float32"  # which every processor repeats
INPUTS = {"series": ["shop"], "past": ["visits"], "known": ["offer"], "static": ["region"]}
STUDY = {"name": "sales", "data": {"path": "sales.csv", "target": "sales", **INPUTS}}
STUDY |= {
    "holidays": "US",
    "horizon": HORIZON,
    "lookback": 14,
    "effort": "low",
    "ensemble": True,
    "models": MODELS,
}


def generate() -> pd.DataFrame:
    rng, days, shops = np.random.default_rng(0), pd.date_range("2024-01-01", periods=150), []
    for shop, region, size in (("a", "north", 100), ("b", "south", 40)):
        offer, visits = rng.integers(0, 2, len(days)), rng.normal(50, 5, len(days)).round()
        sales = size * (1 + 0.3 * (days.day_of_week >= 5) * (1 + offer) + rng.normal(0, 0.03, len(days)))
        columns = {"shop": shop, "region": region, "offer": offer, "visits": visits, "sales": sales.round(1)}
        shops.append(pd.DataFrame({"day": days, **columns}))
    rows = pd.concat(shops, ignore_index=True)
    rows.loc[143, "sales"] *= 9  # a suspect value
    rows.loc[rows["day"] > days[-HORIZON - 1], ["visits", "sales"]] = np.nan
    return rows


def take_in_every_model(registry: Registry, cache: Path, scratch: Path) -> None:
    """Selection keeps only the best models. Here the champion becomes the mean of all that were trained."""
    folder = registry.versions / "v0001"
    for path in sorted(cache.glob("steps/*/*/fit.json")):
        spec = json.loads(path.read_text())["spec"]
        member = (
            folder / "model/members" / (("plain_" if spec.get("recipe") == "plain" else "") + spec["kind"])
        )
        if not member.exists():
            shutil.copytree(path.parent, member)
    names = sorted(path.name for path in folder.glob("model/members/*"))
    assert set(names) == {*MODELS, "naive", "seasonal_naive"}
    manifest = Manifest.read(folder / "model/model.json")
    manifest.choice.weights = dict.fromkeys(names, 1 / len(names))
    manifest.choice.weights_by_lead = None
    manifest.write(folder / "model/model.json")
    made = sample(
        scratch / "sample", PackagedModel.of(folder / "model"), Rows.of(registry.live / "state"), {}
    )
    shutil.copytree(made.folder, folder / "sample", dirs_exist_ok=True)
    version = registry.version("v0001")
    version.files = {name: digest for name, digest in list_digests(folder).items() if name != "version.json"}
    version.write(folder / "version.json")


def record(target: Path, scratch: Path) -> None:
    os.environ["PREFECT_HOME"] = str(scratch / "prefect")
    project = scratch / "project"
    project.mkdir()
    generate().to_csv(project / "sales.csv", index=False)
    (project / "sales.yaml").write_text(json.dumps(STUDY, indent=1))
    # Without refits, each model trains once.
    night = nightcast.retrain(project / "sales.yaml", overrides=["refit=false"], artifacts=project)
    take_in_every_model(Registry(project / "sales"), project / "cache", scratch)
    nightcast.predict(project / "sales.yaml", artifacts=project).to_csv(project / "expected.csv", index=False)
    # The page and run.json are never read back by a later night, and name this machine's folders.
    for path in (night.folder / name for name in ("plots", "report.html", "run.json", "details")):
        remove(path)
    for path in (project / "cache", project / ".shared", project / "sales/.lock"):
        remove(path)
    shutil.make_archive(str(target), "xztar", project)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        record(Path(__file__).absolute().with_name(f"format{FORMAT}"), Path(temporary))
