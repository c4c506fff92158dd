-- A space's latest runs are found without reading every other space's.
DROP INDEX inbox_runs;
CREATE INDEX inbox_runs ON inbox (space, id) WHERE ran = 1;
