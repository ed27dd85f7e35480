"""The page and the HTTP API: thin calls to the library."""
