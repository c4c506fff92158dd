-- The logged messages and the members whose words went into an addition or a summary.
CREATE TABLE turn_sources (
    turn INTEGER NOT NULL REFERENCES turns (id) ON DELETE CASCADE,
    message INTEGER,
    member TEXT NOT NULL
);
CREATE INDEX turn_sources_by_turn ON turn_sources (turn);
CREATE INDEX turn_sources_by_message ON turn_sources (message) WHERE message IS NOT NULL;

CREATE TRIGGER spoil_turns_on_delete AFTER DELETE ON messages BEGIN
    DELETE FROM turns WHERE id IN (SELECT turn FROM turn_sources WHERE message = old.id);
END;
CREATE TRIGGER spoil_turns_on_edit AFTER UPDATE OF text ON messages WHEN old.text <> new.text BEGIN
    DELETE FROM turns WHERE id IN (SELECT turn FROM turn_sources WHERE message = old.id);
END;

-- The messages of each streamed reply that is not finished yet.
CREATE TABLE partial_replies (
    run TEXT PRIMARY KEY,
    place TEXT NOT NULL,
    nonces TEXT NOT NULL
);
