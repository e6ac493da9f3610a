"""The SQL schema, as numbered steps. Append new ones; a released step never changes.

Every key of scoped data starts with the scope, so a sharded database can split the tables by it.
"""

MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        "CREATE TABLE amx_settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
        "CREATE TABLE amx_scopes (scope {bytes} PRIMARY KEY, revision BIGINT NOT NULL)",
        """CREATE TABLE amx_rows (
            scope {bytes} NOT NULL,
            key BIGINT NOT NULL,
            revision BIGINT NOT NULL,
            state SMALLINT NOT NULL,
            session BIGINT,
            family BIGINT,
            derived SMALLINT NOT NULL,
            expires_at DOUBLE PRECISION,
            digest BIGINT NOT NULL,
            body {body_type} NOT NULL,
            features {bytes},
            vector {bytes},
            PRIMARY KEY (scope, key)
        )""",
        # Partial, so that a planner that takes a new scope for a tiny one cannot scan it to look up a key.
        "CREATE INDEX amx_rows_revision ON amx_rows (scope, revision) WHERE state <> 3",
        "CREATE INDEX amx_rows_session ON amx_rows (scope, session, key, digest) WHERE session IS NOT NULL",
        "CREATE INDEX amx_rows_family ON amx_rows (scope, family, state) WHERE family IS NOT NULL",
        "CREATE INDEX amx_rows_derived ON amx_rows (scope, derived) WHERE derived = 1",
        "CREATE INDEX amx_rows_expiry ON amx_rows (scope, expires_at) WHERE expires_at IS NOT NULL",
    ),
    # Changes no table. From here on SQLite keeps features and vectors in slots.
    (),
)

LIVE_INDEX = "amx_rows_live"
CREATE_LIVE_INDEX = (
    f"CREATE INDEX IF NOT EXISTS {LIVE_INDEX} ON amx_rows (scope, revision) WHERE features IS NOT NULL"
)
"""Lets a load pass over markers. It is no step, as all works without it and a large table takes long to index."""
