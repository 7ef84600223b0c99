"""What a server says an expression is."""

import math
from dataclasses import dataclass
from decimal import Decimal

import pymysql
from pymysql.constants import FIELD_TYPE

from expressions.grammar import COLUMNS, Expression
from harness.client import Client

TYPES = {
    **dict.fromkeys((FIELD_TYPE.TINY, FIELD_TYPE.SHORT, FIELD_TYPE.INT24), "integer"),
    **dict.fromkeys((FIELD_TYPE.LONG, FIELD_TYPE.LONGLONG), "integer"),
    **dict.fromkeys((FIELD_TYPE.FLOAT, FIELD_TYPE.DOUBLE), "double"),
    **dict.fromkeys((FIELD_TYPE.DATETIME, FIELD_TYPE.TIMESTAMP), "datetime"),
    FIELD_TYPE.NEWDECIMAL: "decimal",
    FIELD_TYPE.DATE: "date",
}
NUMBERS = ("integer", "decimal", "double")
TIMES = ("date", "datetime")


@dataclass(frozen=True)
class Answer:
    type: str
    """One of TYPES, or `text` or `error`."""
    text: str | None

    def __str__(self) -> str:
        return "NULL" if self.text is None else f"{self.type} {self.text[:80]!r}"

    @property
    def number(self) -> Decimal | None:
        return Decimal(self.text) if self.type in NUMBERS and self.text else None

    def agrees_with(self, other: "Answer") -> bool:
        """Numbers agree by value, and all else by its text."""
        if "error" in (self.type, other.type):
            return False
        if self.number is None or other.number is None:
            return self.text == other.text
        if "double" in (self.type, other.type):
            return math.isclose(self.number, other.number, rel_tol=1e-14)
        return self.number == other.number


class Evaluator:
    def __init__(self, client: Client) -> None:
        self._connection = client.connection
        self._known: dict[Expression, Answer] = {}
        client.use_new_database("expressions")
        columns = (f"c{at} {sql_type}" for at, (sql_type, _) in enumerate(COLUMNS))
        client.query(f"CREATE TABLE constants ({', '.join(columns)})")
        client.query(f"INSERT INTO constants VALUES ({', '.join(value for _, value in COLUMNS)})")
        # Values stay as the server spelled them.
        vars(self._connection)["decoders"] = {}

    def __call__(self, expression: Expression) -> Answer:
        if expression not in self._known:
            self._known[expression] = self._ask(expression)
        return self._known[expression]

    def _ask(self, expression: Expression) -> Answer:
        with self._connection.cursor() as cursor:
            try:
                cursor.execute(f"SELECT {expression} FROM constants")
            except pymysql.MySQLError as error:
                if not self._connection.open:
                    raise
                return Answer("error", str(error.args[-1]))
            ((value,),) = cursor.fetchall()
            text = value.decode(errors="replace") if isinstance(value, bytes) else value
            return Answer(TYPES.get(cursor.description[0][1], "text"), text)
