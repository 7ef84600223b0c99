"""The SET and WHERE of the load that changes its rows, in SQL and in pyarrow."""

import pyarrow as pa
import pyarrow.compute as pc

from data_sets.table import Table

ASSIGNMENTS = {
    "c_last_name": "upper(c_last_name)",
    "c_birth_year": "c_birth_year - 1900",
    "c_login": "substr(c_customer_id, 3, 6)",
    "c_email_address": "lower(c_email_address)",
}
CONDITION = "c_birth_month <> 2"


def peer_select(table: Table, source: str, reshapes: bool) -> str:
    if not reshapes:
        return f"SELECT * FROM {source}"
    items = (ASSIGNMENTS.get(name, name) for name in table.schema.names)
    return f"SELECT {', '.join(items)} FROM {source} WHERE {CONDITION}"


def wharf_clauses(table: Table) -> str:
    assignments = ", ".join(f"{name} = {value}" for name, value in ASSIGNMENTS.items())
    return f"({', '.join(table.schema.names)}) SET ({assignments}) WHERE {CONDITION}"


def reshaped(customers: pa.Table) -> pa.Table:
    kept = customers.filter(pc.not_equal(customers["c_birth_month"], 2))
    columns = dict(zip(kept.schema.names, kept.columns, strict=True)) | {
        "c_last_name": pc.utf8_upper(kept["c_last_name"]),
        "c_birth_year": pc.subtract(kept["c_birth_year"], 1900),
        "c_login": pc.utf8_slice_codeunits(kept["c_customer_id"], 2, 8),
        "c_email_address": pc.utf8_lower(kept["c_email_address"]),
    }
    return pa.table(columns)
