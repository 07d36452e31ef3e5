"""The file, search and shell tools that routedeck gives a model."""
