"""The program: config file, wiring, access, triggers, built-in commands, CLI and test kit."""
