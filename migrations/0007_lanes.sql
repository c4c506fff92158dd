-- In a cluster, the session job that answers a message, where the holder of its space has passed it on.
ALTER TABLE inbox ADD COLUMN lane TEXT;

/* PostgreSQL alone:
DROP INDEX inbox_by_space;
CREATE INDEX inbox_by_lane ON inbox (coalesce(lane, space)) WHERE event IS NOT NULL;
*/
