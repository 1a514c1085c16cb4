"""Editing methods. Each is one module here and one file in `conf/editor`."""
