-- A scope is the key of a space, a channel or a thread. A document is stored as one row for each passage.
CREATE TABLE memories (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE,
    scope TEXT NOT NULL,
    document TEXT NOT NULL,
    message_id TEXT NOT NULL,
    time REAL NOT NULL,
    expires REAL,
    memory TEXT NOT NULL,
    embedder TEXT NOT NULL,
    vector BLOB
);
CREATE INDEX memories_by_scope ON memories (scope, document, time);

CREATE TABLE memory_members (
    memory INTEGER NOT NULL REFERENCES memories (id) ON DELETE CASCADE,
    member TEXT NOT NULL,
    PRIMARY KEY (memory, member)
);
CREATE INDEX memory_members_by_member ON memory_members (member);

-- Messages are indexed when their channel is searched, so that logging one costs nothing more.
CREATE TABLE indexed_places (
    place TEXT PRIMARY KEY,
    indexed_to INTEGER NOT NULL
);
CREATE TABLE edited_messages (
    message INTEGER PRIMARY KEY REFERENCES messages (id) ON DELETE CASCADE
);
CREATE TABLE message_vectors (
    message INTEGER PRIMARY KEY REFERENCES messages (id) ON DELETE CASCADE,
    embedder TEXT NOT NULL,
    vector BLOB NOT NULL
);

-- The indexes hold checksums of words, never the words: see store/search.py.
CREATE VIRTUAL TABLE memories_index USING fts5 (terms, tokenize = 'ascii');
CREATE VIRTUAL TABLE messages_index USING fts5 (terms, tokenize = 'ascii');

CREATE TRIGGER unindex_memory AFTER DELETE ON memories BEGIN
    DELETE FROM memories_index WHERE rowid = old.id;
END;
CREATE TRIGGER unindex_deleted AFTER DELETE ON messages BEGIN
    DELETE FROM messages_index WHERE rowid = old.id;
END;
CREATE TRIGGER unindex_edited AFTER UPDATE OF text ON messages WHEN old.text <> new.text BEGIN
    DELETE FROM messages_index WHERE rowid = old.id;
    DELETE FROM message_vectors WHERE message = old.id;
    INSERT INTO edited_messages VALUES (old.id) ON CONFLICT DO NOTHING;
END;
