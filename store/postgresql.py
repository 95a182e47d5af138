"""Read a query from PostgreSQL straight into columns, with no Python object for each value."""

import re
from collections.abc import Generator
from typing import Any

import pyarrow as pa

from nightcast.schemas.errors import missing_extra
from nightcast.store.databases import standard_url
from nightcast.store.secrets import Address

# How the server is asked for a column of each type. The driver alone would give money in cents, a decimal as
# text, and "infinity" as a date. Any type that is not here comes as text.
EXPRESSIONS = {
    **dict.fromkeys(["smallint", "integer", "bigint", "double precision", "boolean"], "{0}"),
    **dict.fromkeys(["numeric", "money"], "{0}::numeric::float8"),
    **dict.fromkeys(
        ["date", "timestamp without time zone", "timestamp with time zone"],
        "case when isfinite({0}) then {0} end",
    ),
    "real": "{0}::text::float8",
    "interval": "extract(epoch from {0})::float8",
}
LAST_SEMICOLON = re.compile(r";(\s|--.*+|/\*[^*]*\*/)*+\Z")


def read_batches(address: Address, query: str) -> Generator[pa.RecordBatch]:
    """The first batch is empty, so that a result with no rows still has its columns."""
    try:
        from adbc_driver_postgresql import dbapi
    except ImportError:
        raise missing_extra(address.shown, "postgres") from None

    # On lines of its own, as it may end in a comment.
    subquery = f"(\n{LAST_SEMICOLON.sub('', query)}\n) as result"
    with dbapi.connect(standard_url(address)) as connection, connection.cursor() as cursor:
        cursor.execute("set transaction read only")
        names = cursor.adbc_execute_schema(f"select * from {subquery}").names
        aliases = [f"c{number}" for number in range(len(names))]
        rows = f"{subquery} ({', '.join(aliases)})"
        columns = [
            EXPRESSIONS.get(kind, "{0}::text").format(alias)
            for alias, kind in zip(aliases, _types_of(cursor, aliases, rows), strict=True)
        ]
        cursor.execute(f"select {', '.join(columns)} from {rows}")
        reader = cursor.fetch_record_batch()
        yield pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in reader.schema], names)
        for batch in reader:
            yield batch.rename_columns(names)


def _types_of(cursor: Any, columns: list[str], rows: str) -> tuple[str, ...]:
    """Without running the query. `coalesce` turns a domain into the type that it is based on."""
    types = ", ".join(f"pg_typeof(coalesce({column}, null))::text" for column in columns)
    cursor.execute(
        f"select {types} from (select) one left join (select * from {rows} limit 0) no_rows on true"
    )
    return cursor.fetchall()[0]
