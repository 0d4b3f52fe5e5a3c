"""What looks wrong with a cohort's data, as tables, notes and cautions."""
