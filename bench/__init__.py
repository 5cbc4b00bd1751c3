"""Every speed figure of jlsketch, beside its peers: `python -m bench --help`."""
