"""The hypertempo command, one module for each subcommand."""
