-- Times are Unix seconds. A place, channel or space is the key that `Place` gives it.

-- A handled event keeps its key, without the event, so that a redelivery is recognised.
-- In a cluster, `holder` is the job that has taken an event up, and `lane` the session that it was passed on to.
CREATE TABLE inbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE,
    platform TEXT NOT NULL,
    space TEXT NOT NULL,
    place TEXT NOT NULL,
    event TEXT,
    tries INTEGER NOT NULL DEFAULT 1,
    received REAL NOT NULL,
    trace TEXT,
    ran INTEGER NOT NULL DEFAULT 0,
    holder INTEGER,
    lane TEXT
);
CREATE INDEX inbox_by_place ON inbox (place, id);
CREATE INDEX inbox_runs ON inbox (space, id) WHERE ran = 1;
CREATE INDEX inbox_pending ON inbox (id) WHERE event IS NOT NULL;

CREATE TABLE messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    place TEXT NOT NULL,
    channel TEXT NOT NULL,
    space TEXT NOT NULL,
    message_id TEXT NOT NULL,
    author TEXT NOT NULL,
    name TEXT NOT NULL,
    handle TEXT NOT NULL,
    text TEXT NOT NULL,
    time REAL NOT NULL,
    details TEXT NOT NULL,
    UNIQUE (channel, message_id)
);
CREATE INDEX messages_by_place ON messages (place, time);
CREATE INDEX messages_by_author ON messages (author, space, time);
CREATE INDEX messages_by_handle ON messages (handle, space, time);

-- `read_to` is the time of the newest logged message that the session has been shown, and `read_id` its row, since
-- times alone can be equal.
CREATE TABLE sessions (
    key TEXT PRIMARY KEY,
    read_to REAL NOT NULL,
    read_id INTEGER NOT NULL DEFAULT 0
);

-- A row is either a logged message, which takes the row with it when deleted, or content blocks.
-- `kind` is 'said', 'addition' (what a plugin put before a question) or 'summary' (of the turns that it replaced).
CREATE TABLE turns (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session TEXT NOT NULL,
    run TEXT NOT NULL,
    asker TEXT NOT NULL,
    role TEXT NOT NULL,
    message INTEGER REFERENCES messages (id) ON DELETE CASCADE,
    content TEXT,
    time REAL NOT NULL,
    kind TEXT NOT NULL DEFAULT 'said'
);
CREATE INDEX turns_by_session ON turns (session, id);
CREATE INDEX turns_by_message ON turns (message) WHERE message IS NOT NULL;

-- A delivered item keeps its nonce and message id, without the item, for later edits.
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    nonce TEXT NOT NULL UNIQUE,
    platform TEXT NOT NULL,
    item TEXT,
    message_id TEXT,
    created REAL NOT NULL
);
CREATE INDEX outbox_pending ON outbox (id) WHERE item IS NOT NULL;

-- Every change is a row; the newest for a scope and key stands, and a NULL value is a reset.
CREATE TABLE settings (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    scope TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT,
    author TEXT NOT NULL,
    name TEXT NOT NULL,
    time REAL NOT NULL
);
CREATE INDEX settings_by_scope ON settings (scope, key, id);

-- A call is written at its highest possible cost before it starts, and corrected when it ends.
CREATE TABLE ledger (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    time REAL NOT NULL,
    space TEXT NOT NULL,
    member TEXT NOT NULL,
    purpose TEXT NOT NULL,
    model TEXT NOT NULL,
    input_tokens INTEGER NOT NULL DEFAULT 0,
    output_tokens INTEGER NOT NULL DEFAULT 0,
    usd REAL NOT NULL
);
CREATE INDEX ledger_by_time ON ledger (time);

CREATE TABLE items (
    plugin TEXT NOT NULL,
    scope TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    owner TEXT,
    expires REAL,
    PRIMARY KEY (plugin, scope, key)
);
CREATE INDEX items_by_owner ON items (owner) WHERE owner IS NOT NULL;

-- The logged messages that an item was made from. A source that is edited or deleted takes the item with it.
CREATE TABLE item_sources (
    plugin TEXT NOT NULL,
    scope TEXT NOT NULL,
    key TEXT NOT NULL,
    message INTEGER NOT NULL,
    PRIMARY KEY (plugin, scope, key, message),
    FOREIGN KEY (plugin, scope, key) REFERENCES items (plugin, scope, key) ON DELETE CASCADE
);
CREATE INDEX item_sources_by_message ON item_sources (message);

CREATE TRIGGER spoil_on_delete AFTER DELETE ON messages BEGIN
    DELETE FROM items WHERE (plugin, scope, key) IN (SELECT plugin, scope, key FROM item_sources WHERE message = old.id);
END;
CREATE TRIGGER spoil_on_edit AFTER UPDATE OF text ON messages WHEN old.text <> new.text BEGIN
    DELETE FROM items WHERE (plugin, scope, key) IN (SELECT plugin, scope, key FROM item_sources WHERE message = old.id);
END;

CREATE TABLE jobs (
    plugin TEXT NOT NULL,
    space TEXT NOT NULL,
    key TEXT NOT NULL,
    platform TEXT NOT NULL,
    owner TEXT,
    job TEXT NOT NULL,
    due REAL NOT NULL,
    PRIMARY KEY (plugin, space, key)
);
CREATE INDEX jobs_by_due ON jobs (due);

-- What a member said before this time is never read back from a platform.
CREATE TABLE erasures (
    member TEXT PRIMARY KEY,
    time REAL NOT NULL
);
