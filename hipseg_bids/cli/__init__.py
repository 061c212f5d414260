"""The command line: from flags to settings, and from outcomes to exit codes."""
