"""Running outside programs, locally or in a container, with a time limit and a log."""
