"""What MkDocs adds to the pages: the README as the first, and the reference of the commands."""

from __future__ import annotations

import argparse
import html
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

from hipseg_bids.cli import adapt, parser, scan

ROOT = Path(__file__).parents[2]
LINKED_FILES = ('CITATION.cff', 'LICENSE', 'hipseg_bids/data/NOTICE.md')  # from outside docs/
REMOTE_RESOURCE = re.compile(r'(?:\bsrc|<link\b[^>]*\bhref)=["\']((?:https?:)?//[^"\']*)')
LOGGER = logging.getLogger('mkdocs.hooks')


def on_files(files: Files, config: Any) -> Files:
    readme = re.sub(r'(?<=[("])docs/', '', (ROOT / 'README.md').read_text('utf-8'))
    files.append(File.generated(config, 'index.md', content=readme))
    for name in LINKED_FILES:
        files.append(File.generated(config, name, abs_src_path=str(ROOT / name)))
    return files


def on_page_markdown(markdown: str, page: Page, **_: Any) -> str:
    for name in LINKED_FILES:
        markdown = markdown.replace(f'](../{name})', f']({name})')
    markdown = markdown.replace('](../README.md', '](index.md')
    if page.file.src_uri != 'commands.md':
        return markdown
    parsers = (module.build_parser() for module in (parser, scan, adapt))
    return '\n'.join([markdown, *(line for each in parsers for line in reference(each))])


def on_page_content(content: str, **_: Any) -> str:
    """Drop the backslash that GitHub needs before a bar in a table's code."""
    return content.replace('\\|', '|')


def on_post_page(output: str, page: Page, **_: Any) -> None:
    for address in REMOTE_RESOURCE.findall(output):
        LOGGER.warning('%s would load %s from the network', page.file.src_uri, address)


def reference(command: argparse.ArgumentParser) -> Iterator[str]:
    """Give the Markdown lines that describe a command and each of its arguments."""
    formatter = command.formatter_class(command.prog)
    yield from (f'## {command.prog}', '', command.description or '', '')
    yield from ('```', command.format_usage().rstrip(), '```', '')
    for group in command._action_groups:
        shown = [each for each in group._group_actions if each.help != argparse.SUPPRESS]
        if shown:
            yield from (f'### {str(group.title).capitalize()}', '')
            yield from ('| Argument | Meaning |', '|---|---|')
            for action in shown:
                meaning = html.escape(action.help or '', quote=False)
                yield f'| `{formatter._format_action_invocation(action)}` | {meaning} |'
            yield ''
