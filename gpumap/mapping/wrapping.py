"""Line wrapping of a printed formula, indented by nesting. Only white space changes."""

import re
from itertools import accumulate, pairwise

LINE_WIDTH = 96
_NAME = r'(?:"(?:\\.|[^"\\])*"|\w+)'
# A quoted name is one token, whatever it holds. So are log1p of a column, and an indicator.
_TOKEN = re.compile(
    rf"log1p\({_NAME}\)|\({_NAME} == {_NAME}\)|\w*\(|{_NAME}|, | [-+*/] | [<>]=? |."
)
_COMPARISON_SIGNS = {" < ", " <= ", " > ", " >= "}
# Where a line may break, best first.
_PRODUCT_SIGNS = {" * ", " / "}
_BREAK_TOKENS = ({", "}, _COMPARISON_SIGNS, {" + ", " - "}, _PRODUCT_SIGNS)


def wrap_formula(formula: str, column: int) -> str:
    """`formula`, for a first line that already has `column` characters."""
    return _wrap_tokens(_TOKEN.findall(formula), column)


def _wrap_tokens(tokens: list[str], column: int, is_conditional: bool = False) -> str:
    if column + len(single_line := "".join(tokens)) <= LINE_WIDTH:
        return single_line
    depths = list(accumulate(token.endswith("(") - (token == ")") for token in tokens))
    top_level_indices = [index for index, depth in enumerate(depths) if depth == 0]
    # A coefficient stays on the same line as its factor.
    break_candidates = [
        index
        for index in top_level_indices
        if tokens[index] not in _PRODUCT_SIGNS or tokens[index - 1] == ")"
    ]
    for breaks in _BREAK_TOKENS:
        if break_indices := [index for index in break_candidates if tokens[index] in breaks]:
            parts = [tokens[start:stop] for start, stop in pairwise([0, *break_indices, None])]
            return _join_lines(parts, column, is_conditional)
    text = ""
    for previous_index, index in pairwise([-1, *top_level_indices]):
        if tokens[index] == ")":
            text += (opening := tokens[previous_index + 1])
            text += _wrap_tokens(
                tokens[previous_index + 2 : index], _get_end_column(text, column), opening == "if("
            )
        text += tokens[index]
    return text


def _join_lines(parts: list[list[str]], column: int, is_conditional: bool) -> str:
    """Put `parts` on consecutive lines; all but the first start with their sign or comma.

    Parts without brackets share a line, unless they are the branches of a conditional. A comparison
    starts a line, so that it does not read as part of the last summand.
    """
    text = _wrap_tokens(parts[0], column)
    for previous, (sign, *part) in pairwise(parts):
        single_line = sign + "".join(part)
        if (
            not is_conditional
            and sign not in _COMPARISON_SIGNS
            and ")" not in previous + part
            and _get_end_column(text, column) + len(single_line) <= LINE_WIDTH
        ):
            text += single_line
        else:
            suffix, prefix = (",", "") if sign == ", " else ("", sign.lstrip())
            text += f"{suffix}\n{' ' * column}{prefix}{_wrap_tokens(part, column + len(prefix))}"
    return text


def _get_end_column(text: str, column: int) -> int:
    """The column after `text`, which starts at `column`."""
    return len(text) - text.rindex("\n") - 1 if "\n" in text else column + len(text)
