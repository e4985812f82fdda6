"""`python -m lineament` is the `lineament` command."""

from lineament.cli import main

main()
