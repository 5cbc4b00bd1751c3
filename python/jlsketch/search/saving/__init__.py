"""A saved index: a folder of files that never change, and one manifest. docs/format.md has it."""
