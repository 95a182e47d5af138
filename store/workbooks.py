"""A table as an Excel workbook."""

import io
from pathlib import Path

import pandas as pd

from nightcast.schemas.errors import InputError

MAX_ROWS = 1_048_575  # below the heading
FIRST_DATE = pd.Timestamp("1900-03-01")  # Excel's calendar is wrong before this day, and has none before 1900


def write_workbook(table: pd.DataFrame, target: Path) -> None:
    """Numbers and times are written as such, and text as text, whatever it looks like.

    Excel has no time zones. A zoned column holds local clock times, and gains a column `NAME_utc_offset`.
    """
    if len(table) > MAX_ROWS:
        raise InputError(
            f"A worksheet holds {MAX_ROWS:,} rows, and there are {len(table):,}. Write .csv or .parquet instead."
        )
    table = table.copy()
    times = table.select_dtypes(["datetime", "datetimetz"])
    has_hours = False
    for name, column in times.items():
        local = column.dt.tz_localize(None)
        if column.dt.tz is not None:
            table[f"{name}_utc_offset"] = column.dt.strftime("%z").str.replace(r"(\d\d)$", r":\1", regex=True)
        table[name] = local.astype(str) if local.min() < FIRST_DATE else local
        has_hours |= bool((local > local.dt.normalize()).any())

    # In memory, so that a full disk is an ordinary OSError.
    content = io.BytesIO()
    options = {"strings_to_formulas": False, "strings_to_urls": False, "in_memory": True}
    with pd.ExcelWriter(
        content,
        engine="xlsxwriter",
        datetime_format="yyyy-mm-dd hh:mm:ss" if has_hours else "yyyy-mm-dd",
        engine_kwargs={"options": options},
    ) as workbook:
        table.to_excel(workbook, sheet_name="forecast", index=False, freeze_panes=(1, 0))
        sheet = workbook.sheets["forecast"]
        sheet.autofit()
        for name in times:
            position = table.columns.get_loc(name)
            sheet.set_column(position, position, 20 if has_hours else 12)  # a narrow time shows as ####
    target.write_bytes(content.getvalue())
