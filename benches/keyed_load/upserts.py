"""The rows to upsert, and the table that they leave behind."""

import random

import pyarrow as pa
import pyarrow.compute as pc

from data_sets.customers import KEY


def scattered_upserts(customers: pa.Table, count: int) -> pa.Table:
    """Distinct existing keys in a seeded random order, each with the next customer's values."""
    positions = random.Random(1).sample(range(customers.num_rows), count)
    values = customers.take([(position + 1) % customers.num_rows for position in positions])
    key_index = customers.schema.get_field_index(KEY)
    return values.set_column(key_index, KEY, customers[KEY].take(positions))


def after_upserts(customers: pa.Table, upserts: pa.Table) -> pa.Table:
    replaced = pc.is_in(customers[KEY], value_set=upserts[KEY].combine_chunks())
    return pa.concat_tables([customers.filter(pc.invert(replaced)), upserts])
