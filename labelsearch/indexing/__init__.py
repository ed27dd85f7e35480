"""Bringing a catalog up to date with its folders: walk, plan, extract, store."""
