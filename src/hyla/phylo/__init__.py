"""Substitution models, the tree likelihood, tree moves and MrBayes's command language."""
