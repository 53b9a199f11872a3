"""What to play: plans, behaviours and retries."""
