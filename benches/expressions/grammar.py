"""Generates expressions. Most operands are of the sort that their place asks for."""

from dataclasses import dataclass
from random import Random

CONSTANTS = {
    "BIGINT": ["0", "1", "2", "3", "-1", "-7", "10", "64", "127", "2147483647", "20240301"],
    "DECIMAL(12, 3)": ["0.000", "0.500", "1.250", "-2.500", "99.999"],
    "DOUBLE": ["0e0", "1e0", "2.5e0", "-0.75e0", "1e10"],
    "VARCHAR(30)": [
        *("''", "'a'", "'Abc'", "'abc'", "'hello world'", "' pad '", "'中a'", "'a,b,c'"),
        *("'7'", "'-1.5'", "'12abc'", "'2024-03-01'"),
    ],
    "DATE": ["DATE '2024-02-29'", "DATE '2023-12-31'", "DATE '2024-03-01'", "DATE '1999-01-31'"],
    "DATETIME": ["TIMESTAMP '2024-03-01 10:20:30'", "TIMESTAMP '2021-01-03 23:59:59'"],
}
COLUMNS = [(sql_type, value) for sql_type, values in CONSTANTS.items() for value in values]
"""Each constant is also a column of a table of one row, so that it is not folded when planned."""

SORTS = {
    "i": ["BIGINT"],
    "n": ["BIGINT", "DECIMAL(12, 3)", "DOUBLE"],
    "s": ["VARCHAR(30)"],
    "t": ["DATE", "DATETIME"],
}
EXTREMES = ["NULL", "NULL", "NULL", "TRUE", "FALSE", "9223372036854775807"]
COUNTS = ["-2", "0", "1", "2", "5", "13"]
COMPARISONS = ["=", "<>", "<", "<=", ">", ">=", "<=>"]
CHAINED = [*COMPARISONS, "+", "-", "*", "DIV", "%", "MOD", "&", "|", "^", "AND", "OR", "XOR", "||"]
UNITS = ["YEAR", "QUARTER", "MONTH", "WEEK", "DAY", "HOUR", "MINUTE", "SECOND"]


@dataclass(frozen=True)
class Form:
    template: str
    operands: str
    """A letter of SORTS for each, or `k` for a small count."""
    result: str


def _forms(signature: str, *templates: str) -> list[Form]:
    operands, result = signature.split(">")
    return [Form(template, operands, result) for template in templates]


def _calls(signature: str, names: str) -> list[Form]:
    places = ", ".join("{}" for _ in signature.partition(">")[0])
    return _forms(signature, *(f"{name}({places})" for name in names.split()))


def _of_one_sort(sort: str) -> list[Form]:
    return [
        *_forms(f"{sort * 2}>i", *(f"{{}} {operator} {{}}" for operator in COMPARISONS)),
        *_forms(f"{sort * 3}>i", "{} BETWEEN {} AND {}", "{} IN ({}, {})", "{} NOT IN ({}, {})"),
        *_forms(f"{sort}>i", "{} IS NULL"),
        *_forms(f"{sort}>s", "CAST({} AS CHAR)"),
        *_calls(f"{sort * 2}>{sort}", "coalesce ifnull nullif greatest least"),
        *_forms(f"n{sort * 2}>{sort}", "if({}, {}, {})", "CASE WHEN {} THEN {} ELSE {} END"),
        *_forms(f"{sort * 3}>{sort}", "CASE {} WHEN {} THEN {} END"),
    ]


FORMS = [
    *(form for sort in "nst" for form in _of_one_sort(sort)),
    *_forms("nn>n", "{} + {}", "{} - {}", "{} * {}", "{} / {}", "{} % {}") * 3,
    *_forms("nn>i", "{} DIV {}", "{} AND {}", "{} OR {}", "{} XOR {}"),
    *_forms("ii>i", "{} & {}", "{} | {}", "{} ^ {}", "{} << {}", "{} >> {}"),
    *_forms("i>i", "~ {}"),
    *_forms("n>i", "NOT {}", "! {}", "{} IS TRUE", "{} IS NOT FALSE", "CAST({} AS SIGNED)"),
    *_forms("n>n", "- {}", "CAST({} AS DECIMAL(10, 2))", "CAST({} AS DOUBLE)"),
    *_forms("s>n", "CAST({} AS SIGNED)", "CAST({} AS DECIMAL)", "CONVERT({}, DOUBLE)"),
    *_forms("t>t", "CAST({} AS DATE)", "CAST({} AS DATETIME)"),
    *_forms("s>i", "{} LIKE 'a%'", "{} NOT LIKE '_b_'", "{} REGEXP '^[a-c]+$'"),
    *_forms("ss>i", "{} LIKE {}", "BINARY {} = {}"),
    *_calls("n>n", "abs sign floor ceil round sqrt ln log10 exp"),
    *_calls("nk>n", "round truncate pow"),
    *_calls("s>i", "length char_length ascii"),
    *_calls("s>s", "upper lower trim ltrim rtrim reverse md5 hex"),
    *_calls("ss>s", "concat"),
    *_calls("ss>i", "instr locate strcmp find_in_set"),
    *_calls("sss>s", "concat_ws replace"),
    *_calls("sk>s", "left right substr repeat"),
    *_calls("skk>s", "substr"),
    *_calls("sks>s", "lpad rpad"),
    *_calls("t>i", "year quarter month day hour minute second dayofweek dayofyear weekofyear"),
    *_calls("t>i", "unix_timestamp to_days"),
    *_calls("t>t", "date last_day"),
    *_calls("t>s", "dayname monthname"),
    *_calls("tt>i", "datediff"),
    *_forms("tt>i", *(f"timestampdiff({unit}, {{}}, {{}})" for unit in ("MONTH", "HOUR"))),
    *_forms("t>s", "date_format({}, '%Y %y %m %c %M %b %d %e %D %j %W %a %w')"),
    *_forms("t>s", "date_format({}, '%H %k %h %l %p %i %s %f %T %r %U %u %V %v %X %x')"),
    *_forms("tk>t", *(f"{{}} + INTERVAL {{}} {unit}" for unit in UNITS)),
    *_forms("tk>t", "date_sub({}, INTERVAL {} MONTH)"),
]


@dataclass(frozen=True)
class Expression:
    template: str
    operands: tuple["Expression", ...] = ()

    def __str__(self) -> str:
        return self.template.format(*(f"({operand})" for operand in self.operands))

    def wants(self, sort: str) -> bool:
        """Whether every form with its template has a place for this sort."""
        sorts = [form.operands for form in FORMS if form.template == self.template]
        return bool(sorts) and all(sort in operands for operands in sorts)


def generate(random: Random) -> Expression:
    if random.random() < 0.1:
        return _chain(random)
    return _apply(random.choice(FORMS), random, depth=random.choice([0, 0, 1, 2]))


def _chain(random: Random) -> Expression:
    """Operators without brackets, which test precedence."""
    words = [random.choice(["", "", "NOT ", "!"]) + random.choice("01235")]
    for _ in range(random.randint(2, 4)):
        words += [random.choice(CHAINED), random.choice("01235")]
    return Expression(" ".join(words))


def _apply(form: Form, random: Random, depth: int) -> Expression:
    return Expression(form.template, tuple(_operand(sort, random, depth) for sort in form.operands))


def _operand(sort: str, random: Random, depth: int) -> Expression:
    if sort == "k":
        return Expression(random.choice(COUNTS))
    if random.random() < 0.08:
        return Expression(random.choice(EXTREMES))
    if random.random() < 0.12:
        sort = random.choice(list(SORTS))
    if depth > 0 and random.random() < 0.7:
        fitting = [form for form in FORMS if form.result == sort or form.result + sort == "in"]
        return _apply(random.choice(fitting), random, depth - 1)
    column = random.choice([at for at, (kind, _) in enumerate(COLUMNS) if kind in SORTS[sort]])
    return Expression(random.choice([f"c{column}", COLUMNS[column][1]]))
