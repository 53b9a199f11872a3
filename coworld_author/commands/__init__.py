"""One session, and one function for each command."""
