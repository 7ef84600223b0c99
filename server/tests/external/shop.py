"""The tables that drivers and tools are asked to describe and to fill."""

ORDERS = """
    CREATE TABLE orders (
        region INT NOT NULL,
        id BIGINT NOT NULL,
        paid BOOLEAN,
        price DECIMAL(10,2) DEFAULT "0.50" COMMENT "with tax",
        day DATE,
        placed DATETIME,
        note VARCHAR(40),
        seal VARBINARY(8)
    ) PRIMARY KEY (region, id) COMMENT "sales" DISTRIBUTED BY HASH (id) BUCKETS 4"""
PAID_ORDERS = "CREATE VIEW paid_orders AS SELECT id, price FROM orders WHERE paid"
