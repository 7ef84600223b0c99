"""What the MySQL protocol costs, beside a MariaDB server with the same client."""
