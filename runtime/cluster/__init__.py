"""What the processes of a cluster share out among themselves: spaces to workers, and sending to one receiver."""
