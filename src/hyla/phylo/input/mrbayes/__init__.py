"""MrBayes's command language. A setting is obeyed, noted as having no effect, or refused at its line."""
