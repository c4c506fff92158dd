"""Long-term memory: what is kept, who keeps it, and who may see it."""
