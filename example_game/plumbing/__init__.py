"""Everything the platform asks of a game. It knows only `game.rules.Game`, `BASELINES` and `game/draw.js`."""
