"""The folder in which a cell keeps its captures, their labels, and the models retrained on them."""
