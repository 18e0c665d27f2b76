CREATE TABLE jobs (
    id TEXT PRIMARY KEY, owner TEXT NOT NULL, "order" TEXT NOT NULL, is_kept INTEGER NOT NULL,
    created REAL NOT NULL, state TEXT NOT NULL, attempts INTEGER NOT NULL, finished REAL,
    result TEXT, error TEXT, report TEXT
);
CREATE INDEX by_end ON jobs (finished);
PRAGMA user_version = 1;
INSERT INTO jobs VALUES (
    'kept', '',
    '{"action": "convert", "arguments": ["file/source.pt", "out/source.npz"], "options": {"to": "npz"},
      "uploads": {}, "archive": "zip", "command": "weightferry convert source.pt source.npz --to npz"}',
    1, 1798000000.0, 'running', 1, NULL, NULL, NULL, NULL
);
