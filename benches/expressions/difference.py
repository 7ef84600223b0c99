"""Finds the innermost part of an expression on which the servers disagree."""

from dataclasses import dataclass

from expressions.answers import Answer, Evaluator
from expressions.grammar import Expression


@dataclass(frozen=True)
class Difference:
    expression: Expression
    ours: Answer
    theirs: Answer
    operands: list[Answer]
    """As Wharf gives them. Each agrees with MariaDB's, though perhaps not in type or spelling."""
    their_operands: list[Answer]

    def __str__(self) -> str:
        shown = self.expression.template.format(*(f"<{operand}>" for operand in self.operands))
        return f"{shown} is {self.ours}, and in MariaDB {self.theirs}. SQL: {self.expression}"

    def uses(self, *words: str) -> bool:
        """Whether one of these operators or functions is the outermost."""
        own = self.expression.template.replace("(", " ").replace(")", " ").replace(",", " ").split()
        return any(word in own for word in words)

    def takes(self, *types: str) -> bool:
        return any(operand.type in types for operand in self.operands)


def innermost(expression: Expression, wharf: Evaluator, mariadb: Evaluator) -> Difference | None:
    for operand in expression.operands:
        if difference := innermost(operand, wharf, mariadb):
            return difference
    ours, theirs = wharf(expression), mariadb(expression)
    if ours.agrees_with(theirs):
        return None
    operands = ([server(operand) for operand in expression.operands] for server in (wharf, mariadb))
    return Difference(expression, ours, theirs, *operands)
