"""What the scores of several episodes show, and which episodes would settle a doubt."""
