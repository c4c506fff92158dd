-- `/why` finds a place's last message, and a command its @name, without reading all that is stored.
CREATE INDEX inbox_by_place ON inbox (place, id);
CREATE INDEX messages_by_handle ON messages (handle, space, time);
