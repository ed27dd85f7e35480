"""Low-level measurements of an image: gradients, superpixels and region features."""
