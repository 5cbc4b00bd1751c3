"""The reader of each format, and the parts that they share. `formats` says which reads what."""
