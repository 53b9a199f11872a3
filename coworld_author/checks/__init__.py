"""The checks: each is declared once and judges a manifest and its evidence without touching a socket."""
