"""Readers and writers of files. They return values and notes, and never print."""

from .opening import open_table, read
from .reading import Reading
from .table import Block, Table

__all__ = ["Block", "Reading", "Table", "open_table", "read"]
