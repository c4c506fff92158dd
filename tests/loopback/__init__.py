"""Strict stand-ins, on loopback, for the servers that the real SDKs talk to."""
