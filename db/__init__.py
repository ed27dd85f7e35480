"""The catalog's tables and queries. Paths and vectors are bytes here, and mean nothing."""
