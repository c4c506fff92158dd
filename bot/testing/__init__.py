"""The test kit: a real bot, with an in-memory chat and a scripted model. pytest finds its fixtures by itself."""
