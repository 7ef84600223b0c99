"""An MIT Kerberos KDC on loopback, with a realm of its own."""

import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from harness.cache import cached
from harness.processes import LOOPBACK, Daemon, free_ports, run_tool

REALM = "WHARF.TEST"
ENCRYPTION = "aes128-cts-hmac-sha1-96"


class Realm:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.config_path = directory / "krb5.conf"
        self.environment = {
            "PATH": os.environ["PATH"],
            "KRB5_CONFIG": str(self.config_path),
            "KRB5_KDC_PROFILE": str(directory / "kdc.conf"),
        }

    def principal(self, name: str) -> str:
        return f"{name}@{REALM}"

    def keytab(self, name: str) -> Path:
        return self.directory / f"{name.replace('/', '_')}.keytab"

    def ticket_cache(self, name: str) -> Path:
        """Logs in with the principal's keytab."""
        cache = self.keytab(name).with_suffix(".tickets")
        self.run("bin/kinit", "-k", "-t", self.keytab(name), "-c", cache, self.principal(name))
        return cache

    def run(self, program: str, *arguments: str | Path) -> None:
        run_tool([cached(f"krb5/{program}"), *arguments], self.environment)


@contextmanager
def start_kdc(directory: Path, principals: Sequence[str]) -> Iterator[Realm]:
    """Serves a new realm in which each principal has a keytab."""
    realm = Realm(directory)
    _write_configuration(realm)
    realm.run("sbin/kdb5_util", "create", "-s", "-P", secrets.token_hex())
    for name in principals:
        realm.run("sbin/kadmin.local", "addprinc", "-randkey", name)
        realm.run("sbin/kadmin.local", "ktadd", "-k", realm.keytab(name), name)
    kdc = Daemon([cached("krb5/sbin/krb5kdc"), "-n"], realm.environment, directory / "kdc.log")
    try:
        kdc.wait_for_output("commencing operation")
        yield realm
    finally:
        kdc.stop()


def _write_configuration(realm: Realm) -> None:
    (port,) = free_ports(1)
    realm.config_path.write_text(f"""\
[libdefaults]
default_realm = {REALM}
default_ccache_name = FILE:{realm.directory}/no-tickets
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
qualify_shortname = ""
rdns = false
udp_preference_limit = 1
permitted_enctypes = {ENCRYPTION}

[realms]
{REALM} = {{
    kdc = {LOOPBACK}:{port}
}}
""")
    Path(realm.environment["KRB5_KDC_PROFILE"]).write_text(f"""\
[realms]
{REALM} = {{
    kdc_listen = {LOOPBACK}:{port}
    kdc_tcp_listen = {LOOPBACK}:{port}
    database_name = {realm.directory}/principals
    key_stash_file = {realm.directory}/stash
    master_key_type = {ENCRYPTION}
    supported_enctypes = {ENCRYPTION}:normal
}}

[logging]
kdc = STDERR
""")
