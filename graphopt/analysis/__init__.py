"""Facts that follow from a graph whatever runs it: shapes, sizes, constants, differences."""
