"""Training, export and evaluation. Needs the extra `[train]`."""
