"""Pure values and parsers. Nothing here runs git or opens a socket."""
