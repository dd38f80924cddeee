"""The rules of the language: types, scopes, and what each block allows."""
