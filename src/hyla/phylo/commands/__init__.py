"""From a user's files and options to the analyses that they ask for. The way in is `reading.read_input`.

Each setting is obeyed, or is named in a note as having no effect, or is refused at its line.
"""
