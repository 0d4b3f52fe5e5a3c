"""Statistics on arrays and data frames. Nothing here knows of files, study settings or plots."""
