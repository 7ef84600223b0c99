"""Seeded expressions, evaluated by Wharf and by a MariaDB server."""
