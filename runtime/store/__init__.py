"""All SQL. It keeps to what SQLite and PostgreSQL share."""
