"""`release`: from source to a verified hosted version."""
