"""From anything that a user has to prepared data: surveyed, split, encoded and shuffled."""
