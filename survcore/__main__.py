"""`python -m survcore` is the survcore command of this very interpreter."""

from survcore.cli import main

main()
