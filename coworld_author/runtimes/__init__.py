"""Where programs run: Docker containers or local processes, behind one interface."""
