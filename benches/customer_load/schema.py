"""The customer table."""

from typing import NamedTuple


class Column(NamedTuple):
    name: str
    sql_type: str

    @property
    def is_text(self) -> bool:
        return "char" in self.sql_type


KEY = "c_customer_sk"

COLUMNS = (
    Column(KEY, "bigint"),
    Column("c_customer_id", "char(16)"),
    Column("c_current_cdemo_sk", "bigint"),
    Column("c_current_hdemo_sk", "bigint"),
    Column("c_current_addr_sk", "bigint"),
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

COLUMN_DEFINITIONS = ", ".join(f"{column.name} {column.sql_type}" for column in COLUMNS)

WHARF_CREATE_TABLE = f"""
    create table if not exists customer({COLUMN_DEFINITIONS})
    duplicate key ({KEY}) distributed by hash({KEY}) buckets 5
    properties("replication_num"="1")"""
