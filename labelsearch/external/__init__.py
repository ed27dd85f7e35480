"""Other engines' result lists, and fetching their images."""
