"""The proposals for a dated tree. Each goes through `changes`, which keeps it or undoes it."""
