"""Results as text, pictures and pages, for the command line and the web to show."""
