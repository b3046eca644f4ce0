"""What every part builds on: rows, checks, scaling, losses, progress, saving and threads."""
