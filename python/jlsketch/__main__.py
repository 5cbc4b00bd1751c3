"""`python -m jlsketch` is the `jlsketch` command."""

from .cli import main

raise SystemExit(main())
