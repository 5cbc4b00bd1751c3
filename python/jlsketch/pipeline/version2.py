"""Version 2 of the artifact file, as docs/artifacts.md defines it: version 1 and these settings."""

from . import version1

VERSION = 2

ADDED = ("first_index",)
SETTINGS = (*version1.SETTINGS, *ADDED)
FIELDS = ("fingerprint", *SETTINGS)
