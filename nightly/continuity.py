"""Whether a study and its feed still continue their registry. Imports are light, for idle nights."""

from datetime import datetime

from nightcast.schemas.errors import InputError, StaleData
from nightcast.schemas.registry import Identity, State
from nightcast.schemas.study import Study


def identity_of(study: Study) -> Identity:
    return Identity(**{key: getattr(study.data, key) for key in Identity.model_fields})


def check_identity(study: Study, state: State | None) -> None:
    if study.task != "forecast":
        raise InputError("Only a forecast is retrained nightly. Train a classifier with `nightcast run`.")
    if state is None:
        return
    calendar = state.layout.calendar
    # Spelling out what was inferred, or leaving it to be inferred, changes nothing.
    same: dict[str, tuple[object, ...]] = {
        "series": (state.layout.series,),
        "freq": (None, calendar.freq),
        "calendar": (calendar.exchange,),
        "timezone": (calendar.timezone,),
    }
    if calendar.timezone is None and study.data.timezone:
        same["timezone"] = (study.data.timezone,)  # the stored times stay as the local clock showed them
    for key, value in identity_of(study):
        if value not in (was := getattr(state.identity, key), *same.get(key, ())):
            raise InputError(
                f'The registry of "{study.name}" was started with data.{key} {_shown(was)}, and the study '
                f"now has {_shown(value)}. Put it back, or give the study another name to start a new "
                "registry."
                + (
                    " If the file's column was renamed, say so in data.rename."
                    if key in ("target", "series")
                    else ""
                )
            )


def check_fresh(state: State, now: datetime) -> None:
    if state.runs_out and now > state.runs_out:
        raise StaleData(
            f"The feed is silent: it has brought no new row, and the live forecast ran out at "
            f"{state.runs_out:%Y-%m-%d %H:%M %Z}. "
            "Check whatever writes the data, and that split.end is not set."
        )


def _shown(value: tuple[str, ...] | str | None) -> str:
    return f'"{", ".join(value) if isinstance(value, tuple) else value}"' if value else "unset"
