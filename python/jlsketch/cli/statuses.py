"""The exit statuses, other than 0."""

MISSED_TARGET = 1
MISTAKE = 2
INTERRUPTED = 130
CLOSED_PIPE = 141
