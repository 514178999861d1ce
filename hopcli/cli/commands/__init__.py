"""One module per command. A command parses arguments, calls the library and renders results."""
