"""prefect.yaml for a user's own study."""

import json
import re
from datetime import datetime, timedelta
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
      - {{cron: "{minute} {hour} * * *", timezone: {zone}}}
"""


def write_project(
    study: Path, artifacts: str | None, issue_time: str | None = None, zone: str | None = None
) -> Path:
    """Write prefect.yaml beside a study, or add to one of ours. Any other stays, and gets a sibling."""
    path, added = (
        study.with_name(FILE),
        deployments_of(study.stem, study.name, artifacts or "artifacts", _schedule(issue_time, zone)),
    )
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


def _schedule(issue_time: str | None, zone: str | None) -> str:
    """In the data's zone. Prefect takes no fixed offset, so such a time is given in UTC."""
    moment = datetime.strptime(issue_time or "02:00", "%H:%M")
    if offset := re.fullmatch(r"(?:UTC)?([+-]\d\d:?\d\d)", zone or ""):
        moment, zone = moment - (datetime.strptime(offset[1], "%z").utcoffset() or timedelta()), None
    return SCHEDULE.format(minute=moment.minute, hour=moment.hour, zone=zone or "UTC")


def deployments_of(name: str, study: str, artifacts: str, schedule: str | None = None) -> str:
    def entry(flow: str, suffix: str) -> str:
        values = {"name": f"{name}-{suffix}", "study": study, "artifacts": artifacts}
        quoted = {key: json.dumps(value, ensure_ascii=False) for key, value in values.items()}
        return DEPLOYMENT.format(flow=flow, pool=POOL, **quoted)

    return (
        entry("retrain", "nightly")
        + (schedule or _schedule(None, None))
        + entry("run", "run")
        + entry("predict", "predict")
    )
