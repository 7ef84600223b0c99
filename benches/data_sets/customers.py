"""The first customers of TPC-DS at scale factor 1000, in key order."""

from functools import partial
from pathlib import Path

import pyarrow as pa

from data_sets.files import Dataset, generated_table
from data_sets.table import Column, Table

SCALE_FACTOR = 1000
MAX_ROWS = 12_000_000
"""The number of customers at that scale factor."""

KEY = "c_customer_sk"

COLUMNS = (
    Column(KEY, "bigint", has_nulls=False),
    Column("c_customer_id", "char(16)", has_nulls=False),
    Column("c_current_cdemo_sk", "bigint"),
    Column("c_current_hdemo_sk", "bigint"),
    Column("c_current_addr_sk", "bigint", has_nulls=False),
    Column("c_first_shipto_date_sk", "bigint"),
    Column("c_first_sales_date_sk", "bigint"),
    Column("c_salutation", "char(10)"),
    Column("c_first_name", "char(20)"),
    Column("c_last_name", "char(30)"),
    Column("c_preferred_cust_flag", "char(1)"),
    Column("c_birth_day", "int"),
    Column("c_birth_month", "int"),
    Column("c_birth_year", "int"),
    Column("c_birth_country", "varchar(20)"),
    Column("c_login", "char(13)"),
    Column("c_email_address", "char(50)"),
    Column("c_last_review_date_sk", "bigint"),
)

CUSTOMER = Table("customer", COLUMNS, key=(KEY,), row_number=KEY)


def cached_customers(cache: Path, rows: int) -> Dataset:
    return Dataset(CUSTOMER, cache / f"customer-{rows}", partial(_generate, rows))


def _generate(rows: int) -> pa.Table:
    options = [f"--scale-factor={SCALE_FACTOR}", f"--parts={MAX_ROWS // rows}", "--part=1"]
    customers = generated_table("tpcds", CUSTOMER, options).slice(0, rows)
    if customers.num_rows != rows:
        raise RuntimeError(f"tpcgen-cli made {customers.num_rows} customers instead of {rows}")
    return customers
