"""Update schedules: the options of a run, and the steppers that implement each schedule."""
