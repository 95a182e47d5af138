"""Add issued forecasts to a table in a database. The table itself says which of them it has."""

from pathlib import Path

import pandas as pd
import sqlalchemy as sql
from pandas.api.types import is_datetime64_any_dtype, is_float_dtype, is_integer_dtype

from nightcast.schemas.errors import InputError
from nightcast.schemas.urls import sqlite_file
from nightcast.store.databases import connect
from nightcast.store.exports import as_exported
from nightcast.store.files import digest_file
from nightcast.store.secrets import Address

BATCH_ROWS = 10_000


def add_forecasts(address: Address, table: str, study: str, records: list[Path]) -> None:
    """Add each record that the table lacks, in a transaction of its own."""
    schema, _, name = table.rpartition(".")
    target = sql.Table(name, sql.MetaData(), schema=schema or None)
    if file := sqlite_file(address.url):
        file.parent.mkdir(parents=True, exist_ok=True)
    with connect(address) as connection:
        with connection.begin():
            present = _issues_in(connection, target, study)
        for record in records:
            # A record never changes, and its number alone would come again in a registry started anew.
            issue_id = f"{record.stem[:6]}-{digest_file(record)[:12]}"
            if issue_id not in present:
                with connection.begin():
                    _insert(connection, target, _rows_of(record, study, issue_id))


def _rows_of(record: Path, study: str, issue_id: str) -> pd.DataFrame:
    rows = as_exported(pd.read_parquet(record)).drop(columns="format", errors="ignore")
    return rows.assign(issued=pd.to_datetime(rows["issued"], utc=True), study=study, issue_id=issue_id)


def _columns_of(connection: sql.Connection, table: sql.Table) -> set[str]:
    """Empty, if there is no such table."""
    inspector = sql.inspect(connection)
    if not inspector.has_table(table.name, table.schema):
        return set()
    return {column["name"].lower() for column in inspector.get_columns(table.name, table.schema)}


def _issues_in(connection: sql.Connection, table: sql.Table, study: str) -> set[str]:
    columns = _columns_of(connection, table)
    if columns and not {"time", "forecast"} <= columns:
        raise InputError(
            "That table holds something else: it lacks the columns time and forecast. Name a new table."
        )
    if not {"study", "issue_id"} <= columns:
        return set()
    issues = sql.select(sql.column("issue_id", sql.String)).select_from(table).distinct()
    return set(connection.scalars(issues.where(sql.column("study") == study)))


def _insert(connection: sql.Connection, target: sql.Table, rows: pd.DataFrame) -> None:
    rows = rows.apply(_as_stored, dialect=connection.dialect.name)
    columns = [sql.Column(name, _type_of(rows[name])) for name in rows]
    table = sql.Table(target.name, sql.MetaData(), *columns, schema=target.schema)
    if existing := _columns_of(connection, table):
        quoted = connection.dialect.identifier_preparer.format_table(table)
        for column in columns:
            if column.name not in existing:
                definition = sql.schema.CreateColumn(column).compile(connection)
                connection.exec_driver_sql(f"alter table {quoted} add {definition}")
    else:
        table.create(connection)
    for start in range(0, len(rows), BATCH_ROWS):
        batch = rows[start : start + BATCH_ROWS]
        connection.execute(table.insert(), batch.astype(object).where(batch.notna(), None).to_dict("records"))


def _as_stored(column: pd.Series, dialect: str) -> pd.Series:
    """Most databases drop a time's zone, and SQLite has no type for times at all. There they are text."""
    if not is_datetime64_any_dtype(column):
        return column
    is_zoned = column.dt.tz is not None
    if dialect == "sqlite" or (is_zoned and dialect != "postgresql"):
        return column.map(lambda time: time.isoformat(" "), na_action="ignore")
    # Python compares the two readings of a repeated hour as equal, and a driver may too.
    return column.dt.tz_convert("UTC") if is_zoned else column


def _type_of(column: pd.Series) -> sql.types.TypeEngine:
    if is_datetime64_any_dtype(column):
        return sql.DateTime(timezone=column.dt.tz is not None)
    if is_integer_dtype(column):
        return sql.BigInteger()
    return sql.Double() if is_float_dtype(column) else sql.UnicodeText()
