"""What the rows of a study say about a game: its skill, its seats, its sides and its teams."""
