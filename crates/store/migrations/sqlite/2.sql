-- Format 2. The columns that hold a reason or a detail now hold a message as JSON. Text from format 1 stays in them.

ALTER TABLE invoices ADD COLUMN is_draft INTEGER NOT NULL DEFAULT 0;
UPDATE invoices SET is_draft = 1 WHERE seq IN (SELECT invoice FROM sources) AND qr_invoice = '';

ALTER TABLE sessions ADD COLUMN opened_by TEXT;                           -- the id of a credential
ALTER TABLE sessions ADD COLUMN format TEXT NOT NULL DEFAULT 'TarGz';
ALTER TABLE contexts ADD COLUMN damaged_packages INTEGER NOT NULL DEFAULT 0;

-- When each KSeF token ends, as KSeF has reported it.
CREATE TABLE token_expiries (
    credential TEXT PRIMARY KEY,
    expires_at INTEGER NOT NULL
);

-- Calls that KSeF's security service has blocked.
CREATE TABLE incidents (
    context  TEXT NOT NULL,
    at       INTEGER NOT NULL,
    incident TEXT NOT NULL,
    PRIMARY KEY (context, at, incident)
);

ALTER TABLE cursors ADD COLUMN repair_from INTEGER;
ALTER TABLE archive ADD COLUMN needs_repair INTEGER NOT NULL DEFAULT 0;
UPDATE archive SET needs_repair = 1
    WHERE synced_at > 0 AND flaw IS NOT NULL AND (flaw IN ('no_metadata', 'hash_mismatch') OR number IS NULL);
CREATE INDEX archive_to_repair ON archive (context) WHERE needs_repair = 1;
