"""Thin nipype wrappers: load, call, save."""
