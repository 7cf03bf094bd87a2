"""Update strategies, local steps, reduction, the plan, the loop, checkpoints and callbacks."""
