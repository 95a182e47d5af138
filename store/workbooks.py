"""Tables as an Excel workbook."""

import io
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from nightcast.schemas.errors import InputError

MAX_ROWS = 1_048_575  # below the heading
FIRST_DATE = pd.Timestamp("1900-03-01")  # Excel's calendar is wrong before this day, and has none before 1900


def write_workbook(table: pd.DataFrame, target: Path) -> None:
    write_sheets({"forecast": table}, target)


def write_sheets(tables: Mapping[str, pd.DataFrame], target: Path) -> None:
    """Numbers and times are written as such, and text as text, whatever it looks like.

    Excel has no time zones. A zoned column holds local clock times, and gains a column `NAME_utc_offset`.
    """
    if (rows := max(map(len, tables.values()))) > MAX_ROWS:
        raise InputError(
            f"A worksheet holds {MAX_ROWS:,} rows, and there are {rows:,}. Write .csv or .parquet instead."
        )
    has_hours = any(
        (local > local.dt.normalize()).any()
        for table in tables.values()
        for local in _clock_times(table).values()
    )
    # In memory, so that a full disk is an ordinary OSError.
    content = io.BytesIO()
    options = {"strings_to_formulas": False, "strings_to_urls": False, "in_memory": True}
    with pd.ExcelWriter(
        content,
        engine="xlsxwriter",
        datetime_format="yyyy-mm-dd hh:mm:ss" if has_hours else "yyyy-mm-dd",
        engine_kwargs={"options": options},
    ) as workbook:
        for name, table in tables.items():
            _add_sheet(workbook, name, table.copy(), time_width=20 if has_hours else 12)
    target.write_bytes(content.getvalue())


def _clock_times(table: pd.DataFrame) -> dict[str, pd.Series]:
    times = table.select_dtypes(["datetime", "datetimetz"])
    return {name: times[name].dt.tz_localize(None) for name in times}


def _add_sheet(workbook: pd.ExcelWriter, title: str, table: pd.DataFrame, time_width: int) -> None:
    times = _clock_times(table)
    for name, local in times.items():
        if table[name].dt.tz is not None:
            offsets = table[name].dt.strftime("%z")
            table[f"{name}_utc_offset"] = offsets.str.replace(r"(\d\d)$", r":\1", regex=True)
        table[name] = local.astype(str) if local.min() < FIRST_DATE else local
    table.to_excel(workbook, sheet_name=title, index=False, freeze_panes=(1, 0))
    sheet = workbook.sheets[title]
    sheet.autofit()
    for name in times:
        position = table.columns.get_loc(name)
        sheet.set_column(position, position, time_width)  # a narrow time shows as ####
