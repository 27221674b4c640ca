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

ALTER TABLE invoices ADD COLUMN cancel_asked_by TEXT;
CREATE INDEX invoices_to_cancel ON invoices (seq) WHERE cancel_asked_by IS NOT NULL;

ALTER TABLE installation ADD COLUMN clock_correction INTEGER NOT NULL DEFAULT 0;
ALTER TABLE installation ADD COLUMN last_steady INTEGER NOT NULL DEFAULT 0;
UPDATE installation SET last_steady = (SELECT max(seen) FROM (
    SELECT boot_origin AS seen FROM installation
    UNION ALL SELECT max(limits_at) FROM contexts
    UNION ALL SELECT max(opened_at) FROM sessions
    UNION ALL SELECT max(ready_at) FROM invoices WHERE state = 'queued' AND waited = 0 AND attempts = 0
) known);

ALTER TABLE contexts ADD COLUMN due_at INTEGER NOT NULL DEFAULT 0;        -- steady; its place among those with work
ALTER TABLE contexts ADD COLUMN denied_credential TEXT;                   -- the one whose failed login blocked it

-- The processes that are filing.
CREATE TABLE nodes (
    id          TEXT PRIMARY KEY,
    alive_until INTEGER NOT NULL,               -- steady
    is_full     INTEGER NOT NULL
);

ALTER TABLE cursors ADD COLUMN wanted_since INTEGER NOT NULL DEFAULT 0;   -- steady
ALTER TABLE cursors ADD COLUMN expects_invoices INTEGER NOT NULL DEFAULT 0;
CREATE INDEX cursors_stalled ON cursors (due_at) WHERE trouble_code IS NOT NULL;

ALTER TABLE traffic ADD COLUMN hour_load INTEGER NOT NULL DEFAULT 0;      -- 0 unless it is worth a forecast
CREATE INDEX traffic_loaded ON traffic (at_minute) WHERE hour_load > 0;

-- The context '*' has the sums over all contexts.
INSERT INTO counters (measure, context, labels, bound, amount, total)
    SELECT measure, '*', labels, bound, sum(amount), sum(total) FROM counters GROUP BY measure, labels, bound;

-- The index for a part of an invoice number. See db/number_index.rs.
CREATE TABLE number_signatures (
    source TEXT NOT NULL,
    block  INTEGER NOT NULL,
    bits   BLOB NOT NULL,
    PRIMARY KEY (source, block)
);
CREATE TABLE blocks_to_index (
    seq    INTEGER PRIMARY KEY,
    source TEXT NOT NULL,
    block  INTEGER NOT NULL
);
INSERT INTO blocks_to_index (source, block) SELECT DISTINCT 'invoices', seq / 128 FROM invoices;
INSERT INTO blocks_to_index (source, block) SELECT DISTINCT 'archive', seq / 128 FROM archive;

ALTER TABLE invoices ADD COLUMN json_hash BLOB;                           -- of its canonical JSON, if it came as JSON
ALTER TABLE invoices ADD COLUMN wants_offline INTEGER NOT NULL DEFAULT 0; -- a draft is to be issued offline
ALTER TABLE invoices ADD COLUMN waits_for INTEGER;                        -- the invoice that a draft waits for
CREATE INDEX invoices_to_convert ON invoices (ready_at) WHERE state = 'waiting' AND json_hash IS NOT NULL;
CREATE INDEX archive_corrections ON archive (context, issued_on) WHERE kind IN ('Kor', 'KorZal', 'KorRoz');

-- A link to an invoice's PDF that needs no key.
CREATE TABLE pdf_links (
    digest     BLOB PRIMARY KEY,
    invoice    INTEGER NOT NULL,
    context    TEXT NOT NULL,
    created_at INTEGER NOT NULL
);
CREATE INDEX pdf_links_by_invoice ON pdf_links (invoice);

ALTER TABLE api_keys ADD COLUMN is_admin INTEGER NOT NULL DEFAULT 0;
ALTER TABLE api_keys ADD COLUMN manages_webhooks INTEGER NOT NULL DEFAULT 0;
ALTER TABLE api_keys ADD COLUMN expires_at INTEGER;

CREATE TABLE stored_contexts (
    id            TEXT PRIMARY KEY,
    revision      INTEGER NOT NULL,
    lifecycle     TEXT NOT NULL,
    settings      TEXT NOT NULL, -- JSON
    credential_of TEXT,
    updated_at    INTEGER NOT NULL,
    sweep_at      INTEGER, -- steady; when to erase what other nodes wrote during the erasure
    logo          BLOB
);
CREATE INDEX stored_contexts_by_revision ON stored_contexts (revision);
CREATE INDEX stored_contexts_by_credential ON stored_contexts (credential_of);
CREATE INDEX stored_contexts_to_sweep ON stored_contexts (sweep_at) WHERE sweep_at IS NOT NULL;

CREATE TABLE secrets (
    owner   TEXT NOT NULL,
    purpose TEXT NOT NULL,
    version INTEGER NOT NULL,
    key_id  TEXT NOT NULL,
    sealed  BLOB NOT NULL,
    PRIMARY KEY (owner, purpose, version)
);

CREATE TABLE enrolments (
    context          TEXT NOT NULL,
    kind             TEXT NOT NULL,
    name             TEXT NOT NULL,
    signing_request  BLOB NOT NULL,
    key_file         TEXT,
    replaces_version INTEGER NOT NULL,
    begun_at         INTEGER NOT NULL,
    sent_at          INTEGER, -- steady
    reference        TEXT,
    finished_at      INTEGER,
    PRIMARY KEY (context, kind)
);

CREATE TABLE webhooks (
    id                 TEXT PRIMARY KEY,
    url                TEXT NOT NULL,
    events             TEXT NOT NULL,
    owner              BLOB,
    expires_at         INTEGER,
    created_at         INTEGER NOT NULL,
    after_changes      INTEGER NOT NULL,
    after_purchases    INTEGER NOT NULL,
    after_alert_events INTEGER NOT NULL
);
CREATE INDEX webhooks_by_owner ON webhooks (owner);

CREATE TABLE webhook_contexts (
    context TEXT NOT NULL, -- '*' for all
    webhook TEXT NOT NULL,
    PRIMARY KEY (context, webhook)
);
CREATE INDEX webhook_contexts_by_webhook ON webhook_contexts (webhook);

CREATE TABLE delivery_failures (
    seq         INTEGER PRIMARY KEY,
    endpoint    TEXT NOT NULL,
    event_id    TEXT NOT NULL,
    at          INTEGER NOT NULL,
    tries       INTEGER NOT NULL,
    cause       TEXT NOT NULL,
    is_given_up INTEGER NOT NULL
);
CREATE INDEX delivery_failures_by_endpoint ON delivery_failures (endpoint, seq);

CREATE TABLE audit (
    seq     INTEGER PRIMARY KEY,
    at      INTEGER NOT NULL,
    actor   TEXT NOT NULL,
    channel TEXT NOT NULL,
    action  TEXT NOT NULL,
    context TEXT,
    invoice INTEGER,
    subject TEXT,
    detail  TEXT
);
CREATE INDEX audit_by_context ON audit (context, seq);
CREATE INDEX audit_by_invoice ON audit (invoice) WHERE invoice IS NOT NULL;

-- The number folded for searches, unless lower() gives that. The step in Rust fills it.
ALTER TABLE invoices ADD COLUMN number_key TEXT;

ALTER TABLE invoices ADD COLUMN successor TEXT;                           -- the id of the invoice that took its number
ALTER TABLE invoices ADD COLUMN dismissed_by TEXT;
ALTER TABLE invoices ADD COLUMN dismissed_at INTEGER;
UPDATE invoices SET successor = (
    SELECT o.id FROM invoices o
    WHERE o.number = invoices.number AND o.seller = invoices.seller AND o.kind = invoices.kind
        AND o.seq <> invoices.seq AND (o.released = 0 OR o.seq > invoices.seq)
    ORDER BY o.released, o.seq LIMIT 1
) WHERE state <> 'accepted' AND state = 'rejected' AND is_offline = 0;
CREATE INDEX invoices_rejected ON invoices (context, reason_code, created_at)
    WHERE state = 'rejected' AND is_offline = 0 AND successor IS NULL AND dismissed_at IS NULL;

-- Files that were refused with no caller there to hear it.
CREATE TABLE refusals (
    seq          INTEGER PRIMARY KEY,
    id           TEXT NOT NULL UNIQUE,
    context      TEXT NOT NULL, -- '' if it has none
    file         TEXT NOT NULL,
    hash         BLOB,
    issuer       TEXT,
    kind         TEXT,
    number       TEXT,
    words        TEXT NOT NULL, -- the file's name and the number, folded for searches
    reason_code  TEXT NOT NULL,
    reason       TEXT NOT NULL,
    holder       TEXT,
    refused_at   INTEGER NOT NULL,
    is_resolved  INTEGER NOT NULL DEFAULT 0,
    replaced_by  TEXT,
    dismissed_by TEXT,
    dismissed_at INTEGER
);
CREATE INDEX refusals_by_file ON refusals (file) WHERE is_resolved = 0;
CREATE INDEX refusals_by_number ON refusals (number) WHERE is_resolved = 0;

-- The step in Rust fills the first two.
ALTER TABLE sources ADD COLUMN credited TEXT; -- Stripe's id of the invoice that it corrects
ALTER TABLE sources ADD COLUMN covered INTEGER NOT NULL DEFAULT 0; -- the refunds that a credit note accounts for
ALTER TABLE sources ADD COLUMN paid_at INTEGER;
ALTER TABLE sources ADD COLUMN write_back_refusal TEXT;
ALTER TABLE sources ADD COLUMN is_issued_elsewhere INTEGER NOT NULL DEFAULT 0; -- known once it is void
ALTER TABLE sources ADD COLUMN pdf_token TEXT; -- of the link that is being written back, until Stripe has it
CREATE INDEX sources_by_credited ON sources (context, credited) WHERE credited IS NOT NULL;
CREATE INDEX sources_refused ON sources (context) WHERE write_back_refusal IS NOT NULL;

-- Charges that were refunded in Stripe. Amounts are in the currency's smallest unit.
CREATE TABLE refunds (
    context     TEXT NOT NULL,
    charge      TEXT NOT NULL,
    source_id   TEXT NOT NULL, -- of the invoice that it paid
    currency    TEXT NOT NULL,
    amount      INTEGER NOT NULL,
    refunded_at INTEGER NOT NULL,
    PRIMARY KEY (context, source_id, charge)
);
CREATE INDEX refunds_by_time ON refunds (refunded_at);

ALTER TABLE archive ADD COLUMN facts TEXT; -- JSON; NULL until they have been read from the content
ALTER TABLE archive ADD COLUMN due_on INTEGER;
ALTER TABLE archive ADD COLUMN amount_due INTEGER;
ALTER TABLE archive ADD COLUMN is_offline INTEGER;
ALTER TABLE archive ADD COLUMN foreign_at INTEGER; -- when KSeF accepted a sale whose number no invoice here had
CREATE INDEX archive_by_due_date ON archive (due_on) WHERE synced_at > 0 AND due_on IS NOT NULL;
CREATE INDEX archive_foreign ON archive (foreign_at) WHERE foreign_at IS NOT NULL;

-- The tables whose rows from format 1 are still being rewritten, from the last row down. See upgrading.rs.
CREATE TABLE upgrades (
    name  TEXT PRIMARY KEY,
    up_to INTEGER NOT NULL
);
INSERT INTO upgrades (name, up_to) SELECT 'archive', seq FROM archive ORDER BY seq DESC LIMIT 1;
INSERT INTO upgrades (name, up_to) SELECT 'invoices', seq FROM invoices ORDER BY seq DESC LIMIT 1;
INSERT INTO upgrades (name, up_to) SELECT 'sessions', seq FROM sessions ORDER BY seq DESC LIMIT 1;

-- A request for a collective identifier. It is written before it is sent.
CREATE TABLE collective_ids (
    seq           INTEGER PRIMARY KEY,
    id            TEXT NOT NULL UNIQUE,
    context       TEXT NOT NULL,
    digest        BLOB NOT NULL, -- of the next column
    ksef_numbers  TEXT NOT NULL, -- in ascending order, separated by spaces
    identifier    TEXT, -- NULL while the outcome is not known
    requested_at  INTEGER NOT NULL,
    sending_until INTEGER NOT NULL -- steady
);
CREATE UNIQUE INDEX collective_ids_by_content ON collective_ids (context, digest);
CREATE INDEX collective_ids_by_identifier ON collective_ids (identifier);

-- Both stores of a move to PostgreSQL have its id. Neither can be opened while it has a state. See db/moving.rs.
ALTER TABLE installation ADD COLUMN move_id TEXT;
ALTER TABLE installation ADD COLUMN move_state TEXT;
