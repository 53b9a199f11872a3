"""The hosted release."""
