"""The Coworld manifest: its one model, its reader, and the project files that it names."""
