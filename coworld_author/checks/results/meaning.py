"""Whether scores tell players apart."""
