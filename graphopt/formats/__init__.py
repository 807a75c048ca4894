"""Reads models from files and writes them back. Only this package knows how a program or a weight is stored.

Each program format implements `Format` in a package of its own, and is listed in `registry.py`. The rest is shared:
finding a model's files, reading it (`Source`), the weight records, and writing the output.
"""
