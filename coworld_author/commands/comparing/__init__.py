"""`certify --against`: finds the previous version, and plays it beside the new one."""
