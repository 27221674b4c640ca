-- Format 2. The columns that hold a reason or a detail now hold a message as JSON. Text from format 1 stays in them.

ALTER TABLE invoices ADD COLUMN is_draft BIGINT NOT NULL DEFAULT 0;
UPDATE invoices SET is_draft = 1 WHERE seq IN (SELECT invoice FROM sources) AND qr_invoice = '';

ALTER TABLE sessions ADD COLUMN opened_by TEXT COLLATE "C";                           -- the id of a credential
ALTER TABLE sessions ADD COLUMN format TEXT COLLATE "C" NOT NULL DEFAULT 'TarGz';
ALTER TABLE contexts ADD COLUMN damaged_packages BIGINT NOT NULL DEFAULT 0;

-- When each KSeF token ends, as KSeF has reported it.
CREATE TABLE token_expiries (
    credential TEXT COLLATE "C" PRIMARY KEY,
    expires_at BIGINT NOT NULL
);

-- Calls that KSeF's security service has blocked.
CREATE TABLE incidents (
    context  TEXT COLLATE "C" NOT NULL,
    at       BIGINT NOT NULL,
    incident TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (context, at, incident)
);

ALTER TABLE cursors ADD COLUMN repair_from BIGINT;
ALTER TABLE archive ADD COLUMN needs_repair BIGINT NOT NULL DEFAULT 0;
UPDATE archive SET needs_repair = 1
    WHERE synced_at > 0 AND flaw IS NOT NULL AND (flaw IN ('no_metadata', 'hash_mismatch') OR number IS NULL);
CREATE INDEX archive_to_repair ON archive (context) WHERE needs_repair = 1;
