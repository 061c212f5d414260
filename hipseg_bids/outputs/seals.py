"""A page's checksum, which it carries in its last line because no record lists it."""

from __future__ import annotations

from hipseg_bids.files import short_digest

MARK = b'<!-- hipseg_bids checksum '
VERSION_1_TITLE = ' · hipseg_bids</title>'.encode()


def sealed(page: str) -> bytes:
    """Give the content of a page's file."""
    content = page.encode() + b'\n'
    return content + MARK + short_digest(content).encode() + b' -->\n'


def is_intact(content: bytes) -> bool | None:
    """Tell whether a page is as the app wrote it, or give None if the app did not write it."""
    page, mark, _ = content.rpartition(MARK)
    if mark:
        return content == sealed(page[:-1].decode(errors='replace'))
    if VERSION_1_TITLE in content:  # those pages carry no checksum
        return content.startswith(b'<!DOCTYPE html>') and content.endswith(b'</html>')
    return None
