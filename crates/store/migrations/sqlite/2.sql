-- Format 2. The columns that hold a reason or a detail now hold a message as JSON. Text from format 1 stays in them.

ALTER TABLE invoices ADD COLUMN is_draft INTEGER NOT NULL DEFAULT 0;
UPDATE invoices SET is_draft = 1 WHERE seq IN (SELECT invoice FROM sources) AND qr_invoice = '';
