"""The one door out: the gate, the outbox and pacing."""
