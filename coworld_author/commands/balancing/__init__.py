"""`balance`: plays a study here or on a cluster, until its questions are decided."""
