"""The hierarchical conditional random field of Huang et al. (2011)."""
