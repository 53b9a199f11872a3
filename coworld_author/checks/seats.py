"""What one broken seat does to an episode."""
