BEGIN TRANSACTION;
CREATE TABLE snapshot_migrations (version INTEGER PRIMARY KEY);
INSERT INTO "snapshot_migrations" VALUES(1);
CREATE TABLE snapshot_refusals (
    root         TEXT    NOT NULL,
    txn          BIGINT  NOT NULL,
    first_offset BIGINT  NOT NULL,
    last_offset  BIGINT  NOT NULL,
    broken       BOOLEAN NOT NULL,
    PRIMARY KEY (root, txn)
);
INSERT INTO "snapshot_refusals" VALUES('C1',3,9,11,0);
CREATE TABLE snapshot_roots (
    root      TEXT    PRIMARY KEY,
    revision  BIGINT  NOT NULL,
    newest    BIGINT  NOT NULL,
    refused   BIGINT  NOT NULL,
    expired   BIGINT  NOT NULL DEFAULT -1,
    erased    BIGINT  NOT NULL DEFAULT -1,
    sealed    BOOLEAN NOT NULL DEFAULT FALSE
) WITHOUT ROWID;
INSERT INTO "snapshot_roots" VALUES('C1',1,2,3,-1,-1,0);
CREATE TABLE snapshot_store (
    id      TEXT   NOT NULL,
    commits BIGINT NOT NULL
);
INSERT INTO "snapshot_store" VALUES('4e24bb3c-6759-42fd-a07e-f5ac50f6f303',1);
CREATE TABLE snapshot_versions (
    sequence  INTEGER PRIMARY KEY,
    root      TEXT   NOT NULL,
    txn       BIGINT NOT NULL,
    stored_at BIGINT NOT NULL,
    size      BIGINT NOT NULL,
    blob_key  TEXT   NOT NULL,
    changes   BYTEA  NOT NULL,
    body      BYTEA,
    UNIQUE (root, txn)
);
INSERT INTO "snapshot_versions" VALUES(1,'C1',1,1798864685379,15,'',X'010000000000000000000000000000000000000000000007',X'28B52FFD04007900007B22616D6F756E74223A312E31307DF32C28B4');
INSERT INTO "snapshot_versions" VALUES(2,'C1',2,1798864685379,211,'2e/206ba89ef4a8402e7c5fc472228c046c-2-2cb237fb21ea7937.json.zst',X'020000000000000000000000000000000000000000000008',NULL);
COMMIT;
