"""prefect.yaml for a user's own study."""

import json
from pathlib import Path

from nightcast.schemas.errors import InputError
from nightcast.schemas.loading import read_settings
from nightcast.store.files import atomic_write

FILE = "prefect.yaml"
POOL = "nightcast"
HEAD = """\
# `nightcast serve` starts a server and a worker, and deploys these.
# With a server of your own and a process pool named "nightcast": prefect deploy --all
build:
  - nightcast.flows.deployments.locate: {id: project}
pull: []

deployments:
"""
DEPLOYMENT = """\
  - name: {name}
    entrypoint: nightcast.flows.deployments.{flow}
    parameters: {{study: {study}, project: "{{{{ project.folder }}}}", artifacts: {artifacts}}}
    work_pool: {{name: {pool}}}
"""
SCHEDULE = """\
    schedules:
      - {cron: "0 2 * * *", timezone: UTC}
"""


def write_project(study: Path, artifacts: str | None) -> Path:
    """Write prefect.yaml beside a study, or add to one of ours. Any other stays, and gets a sibling."""
    path, added = study.with_name(FILE), deployments_of(study.stem, study.name, artifacts or "artifacts")
    text = HEAD + added
    if path.exists():
        try:
            settings, before = read_settings(path), path.read_text(encoding="utf-8")
        except (InputError, ValueError):
            settings, before = {}, ""
        if f"  - name: {json.dumps(f'{study.stem}-nightly', ensure_ascii=False)}\n" in before:
            return path
        if "deployments.locate" in before and list(settings)[-1] == "deployments" and "\n  - name:" in before:
            text = f"{before.rstrip()}\n{added}"
        else:
            path = study.with_suffix(f".{FILE}")
    with atomic_write(path) as draft:
        draft.write_text(text, encoding="utf-8")
    return path


def deployments_of(name: str, study: str, artifacts: str) -> str:
    def entry(flow: str, suffix: str) -> str:
        values = {"name": f"{name}-{suffix}", "study": study, "artifacts": artifacts}
        quoted = {key: json.dumps(value, ensure_ascii=False) for key, value in values.items()}
        return DEPLOYMENT.format(flow=flow, pool=POOL, **quoted)

    return entry("retrain", "nightly") + SCHEDULE + entry("run", "run") + entry("predict", "predict")
