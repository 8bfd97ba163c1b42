"""Extracts the code blocks and inline commands of a Markdown page."""

import re
import textwrap
from typing import NamedTuple

# A command line: optional variable assignments, then a known program with arguments.
COMMAND = r"(?:[A-Z_]+=\S* +)*(?:\.venv/bin/)?(?:gpumap|make|python3?|pip|dask|mkdocs) +\S"

_SNIPPET = re.compile(
    r"^[ ]*(?P<fence>`{3,}|~{3,})(?P<language>\w*)[^\n]*\n(?P<fenced>.*?)^[ ]*(?P=fence)"
    r"|(?<=\n\n)(?P<indented>(?:(?:[ ]{4}|\t)[^\n]*(?:\n+|\Z))+)"
    r"|`(?P<inline>[^`]+)`",
    re.MULTILINE | re.DOTALL,
)


class Snippet(NamedTuple):
    line_number: int
    language: str  # the fence's language, "inline", or "" if there is none
    text: str


def parse_snippets(markdown):
    snippets = []
    for match in _SNIPPET.finditer(markdown):
        line_number = markdown.count("\n", 0, match.start()) + 1
        if match["inline"] is None:
            text = textwrap.dedent(match["indented"] or match["fenced"]).strip("\n")
            snippets.append(Snippet(line_number, match["language"] or "", text))
        elif re.match(COMMAND, text := " ".join(match["inline"].split())):
            snippets.append(Snippet(line_number, "inline", text))
    return snippets
