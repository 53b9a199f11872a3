"""What a run left on disk, as a versioned folder that can be judged again."""
