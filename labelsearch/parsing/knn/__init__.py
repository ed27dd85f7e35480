"""The nonparametric parser of Singh and Košecká (2013)."""
