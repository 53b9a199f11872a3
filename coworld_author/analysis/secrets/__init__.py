"""Who was told what, and when: the readings behind the privacy checks and the information map."""
