"""Restates the library's messages for the command line."""

import re

_OPTIONS = (
    "column|format|keep|feature|header|delimiter|decimal|skip_rows|skip_empty_rows|quotes"
    "|first_index|width|max_pairs"
)
# As in "give keep='sku'", but not in a path or a quoted name.
_KEYWORD = re.compile(rf"(?<![^ ])({_OPTIONS})=(True|False|(?=['\"0-9])|(?![^ :;,]))")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def for_terminal(message: str) -> str:
    """One line, with options in place of keywords. A name from a file cannot steer the terminal."""
    message = _KEYWORD.sub(_as_option, " ".join(message.split()))
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in message)


def _as_option(keyword: re.Match[str]) -> str:
    has_value = not keyword[2] and keyword.string[keyword.end() :][:1] not in " :;,"
    return flag("no_" * (keyword[2] == "False") + keyword[1]) + " " * has_value
