"""The one door to models: providers, failover, prices and budget."""
