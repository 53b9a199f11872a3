"""Pure readings and comparisons of episodes, frames and logs."""
