-- One row. Kafka remembers id and commits, which tells a lost or older store from the right one.
CREATE TABLE snapshot_store (
    id      TEXT   NOT NULL,
    commits BIGINT NOT NULL
);

-- The transaction numbers here are -1 for none.
CREATE TABLE snapshot_roots (
    root      TEXT    PRIMARY KEY,
    -- Rises with every write, so a writer that read an older state loses.
    revision  BIGINT  NOT NULL,
    newest    BIGINT  NOT NULL,
    refused   BIGINT  NOT NULL,
    -- The highest transactions that retention and erasure removed.
    expired   BIGINT  NOT NULL DEFAULT -1,
    erased    BIGINT  NOT NULL DEFAULT -1,
    -- Set while an erased root takes no changes.
    sealed    BOOLEAN NOT NULL DEFAULT FALSE
){{if .Postgres}} WITH (fillfactor = 70){{else}} WITHOUT ROWID{{end}};

CREATE TABLE snapshot_versions (
    sequence  {{if .Postgres}}BIGINT GENERATED ALWAYS AS IDENTITY{{else}}INTEGER{{end}} PRIMARY KEY,
    root      TEXT   NOT NULL,
    txn       BIGINT NOT NULL,
    -- Unix milliseconds.
    stored_at BIGINT NOT NULL,
    -- Of the JSON, before compression.
    size      BIGINT NOT NULL,
    -- The JSON is one zstd frame: in the blob with this key or, if that is empty, in body.
    blob_key  TEXT   NOT NULL,
    -- For each change, its event's id (16 bytes) and its offset (8 bytes, big-endian).
    changes   BYTEA  NOT NULL,
    body      BYTEA,
    UNIQUE (root, txn)
);
{{if .Postgres}}ALTER TABLE snapshot_versions ALTER body SET STORAGE MAIN, SET (toast_tuple_target = 8160);{{end}}

-- Transactions that became dead letters.
CREATE TABLE snapshot_refusals (
    root         TEXT    NOT NULL,
    txn          BIGINT  NOT NULL,
    first_offset BIGINT  NOT NULL,
    last_offset  BIGINT  NOT NULL,
    broken       BOOLEAN NOT NULL,
    PRIMARY KEY (root, txn)
);
