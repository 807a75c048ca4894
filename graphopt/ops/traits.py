"""Properties that families of ops share. An op declares its own in `OpInfo.traits`."""

from __future__ import annotations


class Trait(set[str]):
    """The types of the registered ops that have a property. Test one with `op.type in ACTIVATION`."""

    def __init__(self, *implied: Trait) -> None:
        super().__init__()
        self._implied = implied

    def include(self, type: str) -> None:
        self.add(type)
        for trait in self._implied:
            trait.include(type)


# Functions of each element
POINTWISE = Trait()  # Each element of the result follows from the same element of the first input.
ACTIVATION = Trait(POINTWISE)  # A network's nonlinearity, whose parameters are all attributes.
BINARY = Trait()  # Combines X and Y element by element, with broadcasting.
ARITHMETIC = Trait(BINARY)  # Adds, subtracts, multiplies or divides.
COMPARISON = Trait(BINARY)
COMMUTATIVE = Trait()  # X and Y may change places.
DISCONTINUOUS = Trait()  # A rounding error in a float input can make its float result jump.

# Linear maps
PRODUCT = Trait()  # Multiplies two matrices, and may add a bias.
MATMUL = Trait(PRODUCT)  # Only multiplies X by Y, which may each be transposed or a stack of matrices.
CONVOLUTION = Trait()  # Over a 2-D image.
TRANSPOSED_CONVOLUTION = Trait()

# Ops that move elements and compute nothing
VIEW = Trait()  # Gives the same elements, in the same order, another shape. It may share its input's memory.
TRANSPOSE = Trait()
FLIP = Trait()
REPEAT = Trait()  # Tiles or broadcasts its first input.
UNSTACK = Trait()  # Has one result for each index of an axis.
GATHER = Trait()  # Takes the indices in Index along one axis.
LOOKUP = Trait()  # Takes the rows of the table W that Ids names.
PAD = Trait()

# Others
ROWWISE = Trait()  # Works along its axis, and treats all axes before that one as a batch.
INTERPOLATION = Trait()  # Nearest or bilinear resizing, the kinds that runtimes have fast kernels for.
VOLUMETRIC = Trait()  # Convolves or pools a 3-D image.
SELECTION = Trait()  # Ranks, thresholds or rounds measured floats. Its result jumps, but only at a chance near tie.
FILL = Trait()  # Every element of the result is the same number.
