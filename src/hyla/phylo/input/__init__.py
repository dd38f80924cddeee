"""From a user's files and options to the analyses that they ask for. The way in is `reading.read_input`."""
