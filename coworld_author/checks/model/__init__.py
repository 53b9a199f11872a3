"""How the game and its players use a language model."""
