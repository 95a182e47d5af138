"""Read a study's files as far as they can be read, with no server and no cache."""

from dataclasses import dataclass

from nightcast.flows.run import read_panel
from nightcast.reading.checks.values import value_problems
from nightcast.runtime.inline import InlineRunner
from nightcast.schemas.data import DataSpec
from nightcast.schemas.errors import InputError
from nightcast.schemas.reading import DataProfile
from nightcast.store.refs import Ref
from nightcast.store.sources import Sources
from nightcast.tasks.ingest import describe_table, ingest, read_rows
from nightcast.tasks.outputs import Panel


@dataclass(frozen=True)
class Inspection:
    """As much as could be learned before `error`, if there is one."""

    table: Ref
    profile: DataProfile
    panel: Panel | None = None
    error: InputError | None = None


def inspect(steps: InlineRunner, sources: Sources, data: DataSpec, task: str = "forecast") -> Inspection:
    try:
        if task == "forecast":
            panel = read_panel(steps, sources, data)
            return Inspection(steps.outputs[ingest.name], panel.profile, panel)
        table = steps.run(ingest, sources, data)
        if problems := value_problems(read_rows(table), data):
            raise InputError("\n".join(problems))
        return Inspection(table, describe_table(table))
    except InputError as error:
        if not steps.outputs:
            raise
        finished = list(steps.outputs.values())
        return Inspection(finished[0], describe_table(finished[-1]), error=error)
