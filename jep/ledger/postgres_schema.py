"""A ledger's tables in PostgreSQL: making them, and noticing that they were changed."""

from jep.database import StoreError
from jep.ledger.postgres_session import Session
from jep.ledger.store import FORMAT, SCHEMA

COLUMNS = {
    "entries": {"position": "bigint", "event": "bytea", "hashes": "bytea"},
    "head": {"id": "bigint", "checkpoint": "bytea"},
    "kept_heads": {"id": "bigint", "checkpoint": "bytea", "token": "bytea"},
    "evidence": {"place": "bigint", "sealed": "bytea"},
    "terms": {"term": "bytea", "block": "bigint", "offsets": "bytea"},
}

_MARK = "jepkit ledger, format "

CREATE = ";".join(
    [
        *(table.format(key="BIGINT PRIMARY KEY", bytes="BYTEA", clustered="") for table in SCHEMA),
        *(f"COMMENT ON TABLE {table} IS '{_MARK}{FORMAT}'" for table in COLUMNS),
        # Otherwise ANALYZE keeps samples of evidence in the catalogue, where erasure cannot reach.
        "ALTER TABLE evidence ALTER sealed SET STATISTICS 0",
    ]
)

_OURS = "SELECT * FROM pg_class WHERE relnamespace = $1::oid AND relname = ANY($2::name[])"

# One line for each fact about the tables that bears on what a query returns or a commit keeps.
_FACTS = f"""
    WITH ours AS ({_OURS})
    SELECT relname || ' ' || fact FROM ours, LATERAL (
        SELECT 'is a plain, logged table' WHERE relkind = 'r' AND relpersistence = 'p'
        UNION ALL SELECT 'has row security' WHERE relrowsecurity
        UNION ALL SELECT format('has column %s %s %s', attnum, attname, atttypid::regtype)
            || CASE WHEN attnotnull THEN '' ELSE ' or null' END
            || CASE WHEN atthasdef THEN ' with a default' ELSE '' END
            FROM pg_attribute WHERE attrelid = ours.oid AND attnum > 0 AND NOT attisdropped
        UNION ALL SELECT 'has ' || pg_get_constraintdef(oid)
            FROM pg_constraint WHERE conrelid = ours.oid AND contype <> 'n'
        UNION ALL SELECT 'has index ' || indexrelid::regclass
            FROM pg_index WHERE indrelid = ours.oid AND indisvalid <> indisprimary
        UNION ALL SELECT 'has trigger ' || tgname FROM pg_trigger WHERE tgrelid = ours.oid
        UNION ALL SELECT 'has rule ' || rulename FROM pg_rewrite WHERE ev_class = ours.oid
        UNION ALL SELECT 'has policy ' || polname FROM pg_policy WHERE polrelid = ours.oid
        UNION ALL SELECT 'takes part in inheritance'
            FROM pg_inherits WHERE ours.oid IN (inhrelid, inhparent)
    ) AS facts (fact)
"""


def is_blank(session: Session, name: str) -> bool:
    """Raises `StoreError` if the tables' names are taken by anything but this format's ledger."""
    query = f"SELECT coalesce(obj_description(oid, 'pg_class'), '') FROM ({_OURS}) AS ours"
    comments = [text for (text,) in session.query(query, (session.schema, list(COLUMNS)))]
    formats = {text.removeprefix(_MARK) for text in comments if text.startswith(_MARK)}
    if comments and not formats:
        raise StoreError(
            f"{name} is not a ledger, but has tables with a ledger's names; use another schema"
        )
    if others := formats - {str(FORMAT)}:
        raise StoreError(f"{name} has format {min(others):.20}, and this jepkit reads {FORMAT}")
    return not comments


def changes(session: Session) -> list[str]:
    found = {fact for (fact,) in session.query(_FACTS, (session.schema, list(COLUMNS)))}
    expected = {f"{table} {fact}" for table in COLUMNS for fact in _facts(table)}
    return [
        *(f"the schema was changed: {fact:.120}" for fact in sorted(found - expected)),
        *(f"the schema was changed: no longer so that {fact}" for fact in sorted(expected - found)),
    ]


def _facts(table: str) -> list[str]:
    key = {"entries": '"position"', "evidence": "place", "terms": "term, block"}.get(table, "id")
    columns = [
        f"has column {number} {column} {kind}{' or null' * (column == 'token')}"
        for number, (column, kind) in enumerate(COLUMNS[table].items(), 1)
    ]
    return ["is a plain, logged table", f"has PRIMARY KEY ({key})", *columns]
