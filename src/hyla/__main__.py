"""`python -m hyla`, for where the `hyla` command is not on the PATH."""

from hyla.cli import main

main()
