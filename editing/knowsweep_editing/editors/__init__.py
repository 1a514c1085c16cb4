"""Editing methods. Each is one module or folder here, and one file in `conf/editor`.

`base` holds the contract, and `common` the base classes that several methods share.
"""
