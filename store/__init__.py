"""The cache, published runs and the model registry."""
