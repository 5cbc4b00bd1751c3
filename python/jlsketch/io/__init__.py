"""Readers and writers of files. They return values and notes, and never print."""
