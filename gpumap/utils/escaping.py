"""Escaping of user-supplied text for terminals and LaTeX."""

_LATEX_ESCAPES = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "†": r"\dag{}",
}


def replace_control_characters(text: str) -> str:
    """`text` with a space for each line break or other control character."""
    return "".join(character if character.isprintable() else " " for character in text)


def escape_latex(text: str) -> str:
    return replace_control_characters(text).translate(str.maketrans(_LATEX_ESCAPES))
