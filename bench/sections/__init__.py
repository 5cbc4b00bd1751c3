"""One module a table. Each has a `TITLE` and `rows()`, which yields `Race`s and `Figure`s."""
