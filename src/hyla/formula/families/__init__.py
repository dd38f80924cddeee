"""The families of responses. docs/extending-formulas.md says how to add one."""
