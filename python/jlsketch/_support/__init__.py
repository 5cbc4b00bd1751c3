"""What every layer may use: checks of settings, atomic files, extras, progress and results."""
