"""The kinds of difference, under the names that `docs/expressions.md` gives them."""

import re
from collections.abc import Callable
from decimal import Decimal

from expressions.answers import NUMBERS, TIMES, Answer
from expressions.difference import Difference

NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?\s*")
DATE = re.compile(r"\d{4}-?(0[1-9]|1[0-2])-?(0[1-9]|[12]\d|3[01])( ?\d\d(:?\d\d){2})?(\.0*)?")
BIT_OPERATORS = ("&", "|", "^", "~", "<<", ">>")
NULL_HIDERS = ("CASE", "if", "nullif", "<=>", "IS")
"""Their answer is not NULL merely because an operand is."""


def _is_like(pattern: re.Pattern[str], operand: Answer) -> bool:
    return operand.text is None or bool(pattern.fullmatch(operand.text))


def _shows_null(it: Difference) -> bool:
    return it.ours.type != "error" and (it.ours.text is None or it.uses(*NULL_HIDERS))


def _not_a_number(it: Difference) -> bool:
    texts = (operand for operand in it.operands if operand.type == "text")
    wants_number = it.takes(*NUMBERS) or it.theirs.type in NUMBERS or it.uses("CASE", "if")
    shows = _shows_null(it) or it.uses("IN")
    return shows and wants_number and not all(_is_like(NUMBER, text) for text in texts)


def _not_a_date(it: Difference) -> bool:
    wants_date = it.takes(*TIMES) or it.expression.wants("t")
    return _shows_null(it) and wants_date and not all(_is_like(DATE, one) for one in it.operands)


def _out_of_range(it: Difference) -> bool:
    if it.theirs.type == "error":
        return "out of range" in str(it.theirs.text)
    is_large = it.takes(*TIMES) or any(
        one.number is not None and abs(one.number) >= 10**8 for one in it.operands
    )
    is_lost = it.ours.text is None or (it.uses("DIV") and it.takes("double"))
    return is_large and is_lost and it.uses("CAST", "DIV", "floor", "ceil")


def _sign_of_bits(it: Difference) -> bool:
    ours, theirs = it.ours.number, it.theirs.number
    if not it.uses(*BIT_OPERATORS) or ours is None or theirs is None:
        return False
    # In a run of operators, a comparison hides the large number behind a 0 or a 1.
    compares_negative = it.uses("-", "~") and it.uses("<", "<=", ">", ">=") and ours + theirs == 1
    return ours + 2**64 == theirs or (not it.operands and (theirs >= 2**63 or compares_negative))


def _fraction_as_integer(it: Difference) -> bool:
    numbers = (Decimal(one.text) for one in it.operands if one.text and _is_like(NUMBER, one))
    has_fraction = any(number != number.to_integral_value() for number in numbers)
    return has_fraction and (it.uses("SIGNED", *BIT_OPERATORS) or it.expression.wants("i"))


def _places_of_quotient(it: Difference) -> bool:
    ours, theirs = it.ours.number, it.theirs.number
    if not it.uses("/") or ours is None or theirs is None:
        return False
    last_place = max(int(number.as_tuple().exponent) for number in (ours, theirs))
    return abs(ours - theirs) <= Decimal("0.5").scaleb(last_place)


def _date_with_interval(it: Difference) -> bool:
    return it.uses("INTERVAL") and it.ours.text == f"{it.theirs.text} 00:00:00"


def _date_beside_another_type(it: Difference) -> bool:
    if not it.uses("coalesce", "ifnull", "least", "greatest") or it.ours.type != "datetime":
        return False
    return it.theirs.text == str(it.ours.text)[:10]


def _zero_microseconds(it: Difference) -> bool:
    return it.ours.type == "datetime" and it.theirs.text == f"{it.ours.text}.000000"


def _null_operand(it: Difference) -> bool:
    has_null = any(operand.text is None for operand in it.operands)
    is_passed_over = it.uses("replace") or (it.takes(*TIMES) and it.uses("IN", "least", "greatest"))
    return has_null and is_passed_over and it.ours.text is None


def _half_of_double(it: Difference) -> bool:
    ours, theirs = it.ours.number, it.theirs.number
    if not it.uses("round") or it.ours.type != "double" or ours is None or theirs is None:
        return False
    return abs(ours) > abs(theirs) and it.operands[0].number == (ours + theirs) / 2


def _date_as_other_type(it: Difference) -> bool:
    if it.uses("floor", "ceil"):
        return it.takes(*TIMES) and it.theirs.type in TIMES
    is_date_text = it.takes("text") and len(str(it.operands[0].text)) == len("2024-03-01")
    return it.uses("hour", "minute", "second") and is_date_text and it.ours.number == 0


def _type_of_operand(it: Difference) -> bool:
    pairs = zip(it.operands, it.their_operands, strict=True)
    return it.ours.type != "error" and any(ours.text != theirs.text for ours, theirs in pairs)


KINDS: dict[str, Callable[[Difference], bool]] = {
    "A date with an interval": _date_with_interval,
    "A date beside another type": _date_beside_another_type,
    "A date as a number or a time": _date_as_other_type,
    "A time made from text": _zero_microseconds,
    "A NULL operand": _null_operand,
    "Half of a DOUBLE": _half_of_double,
    "The places of a quotient": _places_of_quotient,
    "The sign of bits": _sign_of_bits,
    "Out of range": _out_of_range,
    "Text that is no number": _not_a_number,
    "A value that is no date": _not_a_date,
    "A fraction as an integer": _fraction_as_integer,
    "The spelling of a result": _type_of_operand,
    "Bytes beside another type": lambda it: it.uses("BINARY") and it.ours.type == "error",
    "An empty filler": lambda it: it.uses("lpad", "rpad") and it.operands[2].text == "",
}
