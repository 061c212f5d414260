"""Adapters for published tools, which are never shipped. Each module defines ``TOOL``."""
