"""The plan, local steps, reduction, checkpoints, and the one life cycle of a fit."""
