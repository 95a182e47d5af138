"""The arguments of `nightcast inspect` and `nightcast init`."""

from argparse import Namespace
from pathlib import Path

from nightcast.cli.options import overrides_of
from nightcast.cli.output import say
from nightcast.cli.project import FILE, write_project
from nightcast.schemas.errors import InputError
from nightcast.schemas.loading import load_data, load_study


def inspect(options: Namespace) -> None:
    from nightcast.cli.inspect import inspect_command

    data, task = load_data(options.files[0], overrides_of(options), options.data_dir)
    out = Path(options.out) if options.out else None
    panel = Path(options.panel) if options.panel else None
    inspect_command(data, out, options.json, task, panel)


def init(options: Namespace) -> None:
    from nightcast.cli.init import init_command

    overrides = overrides_of(options)
    data, _ = load_data(options.files[0], overrides, options.data_dir)
    if not data.target:
        raise InputError("Name the column to forecast with --target. `nightcast inspect` lists the columns.")
    study = load_study(options.files[0], overrides, options.data_dir)
    path, zone = init_command(study, "name" in overrides, Path.cwd(), options.json)
    project = write_project(path, options.artifacts, study.issue_time, zone)
    command = (
        "nightcast serve" if project.name == FILE else f"prefect deploy --all --prefect-file {project.name}"
    )
    say(f"Its deployments are in {project.name}. To retrain every night: {command}", error=options.json)
