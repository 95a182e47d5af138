"""`nightcast retrain`."""

from argparse import Namespace

from nightcast.cli.options import studies_of
from nightcast.cli.output import say, short_path, show_forecast, show_json, show_notes
from nightcast.cli.progress import showing_progress
from nightcast.flows.launch_night import launch_retrain
from nightcast.runtime.session import Session
from nightcast.store.registry import NightResult
from nightcast.store.results import RunResult


def retrain(options: Namespace) -> None:
    (study,) = studies_of(options)
    with showing_progress() as listener:
        session = Session([study], options.artifacts, options.workers, options.refresh, listener)
        with session.open():
            result = launch_retrain(session, study, options.accept)
    show_night(result, options.json)


def show_night(result: NightResult, as_json: bool) -> None:
    files = {
        "folder": result.live,
        "forecast": result.live / "forecast.csv",
        "report": result.live / "report.html",
    }
    if as_json:
        told = {key: result.record[key] for key in ("notes", "steps") if result.changed}
        facts = {
            "changed": result.changed,
            "summary": result.summary,
            "drift": result.state.drift.model_dump(),
        }
        show_json(result.decision.model_dump() | facts | files | told)
        return
    say(result.summary)
    if result.changed:
        show_notes(result.record["notes"])
        say(f"{RunResult(result.folder).verdict}\n{result.state.drift.text}\n")
        show_forecast(result.folder / "forecast.csv")
        say(f"\nForecast: {short_path(files['forecast'])}\nReport:   {short_path(files['report'])}")
