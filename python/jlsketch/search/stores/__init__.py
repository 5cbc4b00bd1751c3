"""The places where an index keeps its reduced rows."""
