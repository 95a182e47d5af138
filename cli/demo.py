"""`nightcast demo`: weekly CO₂ at Mauna Loa (Keeling and Whorf, public domain), as statsmodels ships it."""

from argparse import Namespace
from pathlib import Path

from nightcast.cli.options import overrides_of
from nightcast.cli.output import say
from nightcast.cli.run import run_studies
from nightcast.schemas.loading import load_study
from nightcast.store.files import atomic_write

FOLDER = Path("nightcast-demo")
STUDY = """\
# Weekly carbon dioxide at Mauna Loa, 1958 to 2001. Edit this, then: nightcast run nightcast-demo/co2.yaml
name: demo
data:
  path: co2.csv
  target: CO2 (ppm)
horizon: 13
"""


def write_sample() -> dict[str, str]:
    """Also a build step of the checkout's prefect.yaml."""
    table, study = FOLDER / "co2.csv", FOLDER / "co2.yaml"
    # The user may have edited either since.
    if not table.exists():
        from statsmodels.datasets import co2

        with atomic_write(table) as draft:
            co2.load_pandas().data.to_csv(draft, header=["CO2 (ppm)"], index_label="Week", na_rep="NA")
    if not study.exists():
        study.write_text(STUDY, encoding="utf-8")
    return {"study": str(study), "table": str(table)}


def demo(options: Namespace) -> int:
    sample = write_sample()
    say(f"Running {sample['study']}, which forecasts {sample['table']}", error=True)
    return run_studies([load_study(sample["study"], overrides_of(options))], options)
