"""The two kinds of process in a cluster. Nothing here is imported unless TOWNHALL_DATABASE_URL is set."""
