"""A header that is one field short, as R writes it above a column of row names."""

import re
from collections.abc import Sequence

from normcli.formats.csv.first_rows import NUMBER, Row, is_word

# A first heading of this kind belongs above the labels, so it is a later heading that was lost.
_NAMES_LABELS = re.compile(
    r"(.*[\W_])?(id|name|key|label|code|date|time|day|month|gene|sample|item|product|sku|city|"
    r"country|state|region|station|user|customer|account|symbol|ticker|category|description)s?",
    re.IGNORECASE,
)


def are_row_names(header: Row, body: Sequence[Row]) -> bool:
    """Whether the first field of these rows plainly names the row, and so needs no heading."""
    firsts = [row.cells[0].strip() for row in body]
    if not all(firsts) or len(set(firsts)) < len(firsts):
        return False
    if all(row.cells[1].startswith(" ") and not row.cells[-1].startswith(" ") for row in body):
        return False  # as in Smith, John,5
    # R quotes names, even where they are row numbers, and never quotes a number.
    quoted = all(row.text.startswith('"') for row in (header, *body)) and any(
        NUMBER.fullmatch(cell) and f'"{cell}"' not in body[0].text[len(firsts[0]) + 2 :]
        for cell in body[0].cells[1:]
    )
    if quoted and all(map(str.isdigit, firsts)):
        return True
    if _NAMES_LABELS.fullmatch(header.cells[0].strip()) and not is_word(body[0].cells[1]):
        return False
    return quoted or (len(body) > 1 and 2 * sum(map(is_word, firsts)) > len(firsts))
