"""Failures whose message is written for the user and shown without a traceback."""

from collections.abc import Iterable, Sequence

MAX_LISTED = 20


class HipsegError(Exception):
    """Base of every expected failure."""

    exit_code = 1


class UsageError(HipsegError):
    """The command asks for something that cannot be done."""

    exit_code = 64


class DataError(HipsegError):
    """A file is unreadable, or its content is unusable or ambiguous."""

    exit_code = 65


class MissingInputError(HipsegError):
    """Something that the command names is not there."""

    exit_code = 66


class UndefinedError(HipsegError):
    """An analysis has no answer for these data; the message says what it needs."""


def listed(names: Sequence[str]) -> str:
    """Join names for a message, and count those that would make it too long."""
    rest = f' and {len(names) - MAX_LISTED} more' if len(names) > MAX_LISTED else ''
    return ', '.join(names[:MAX_LISTED]) + rest


def in_words(words: Iterable[str]) -> str:
    """Join words as a sentence would, with "and" before the last."""
    *others, last = words
    return f'{", ".join(others)} and {last}' if others else last
