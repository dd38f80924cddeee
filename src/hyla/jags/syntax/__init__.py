"""From the text of a BUGS program to its relations."""
