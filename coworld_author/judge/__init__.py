"""How a check is declared, selected, run and waived."""
