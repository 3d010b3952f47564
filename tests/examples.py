"""The examples in a Markdown page."""

import re
import shlex


def blocks(page):
    """The language and the text of each Python or console block."""
    return re.findall(r"^```(python|console)\n(.*?)^```", page.read_text(), re.M | re.S)


def commands(block):
    """The arguments of each `$ hypertempo` line."""
    lines = re.findall(r"^\$ hypertempo (.*)", block.replace("\\\n", ""), re.M)
    return [shlex.split(line, comments=True) for line in lines]
