"""The embedded runner: one lane per session, history, and the tool loop."""
