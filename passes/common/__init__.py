"""What several passes read and write: linear ops, layers with their bias, and affine maps."""
