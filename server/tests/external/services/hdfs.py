"""A real HDFS on loopback: some DataNodes, and one NameNode or a high-availability pair."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from harness.cache import cached
from harness.processes import LOOPBACK, Command, Daemon, free_ports, run_tool
from services.kdc import Realm

BLOCK_BYTES = 1 << 20
NAMESERVICE = "warehouse"
SUPERUSER = "hdfs"
SERVER_PRINCIPAL = f"{SUPERUSER}/localhost"
WEB_PRINCIPAL = "HTTP/localhost"

NAMENODE = "org.apache.hadoop.hdfs.server.namenode.NameNode"
DATANODE = "org.apache.hadoop.hdfs.server.datanode.DataNode"
SHELL = "org.apache.hadoop.fs.FsShell"
HA_ADMIN = "org.apache.hadoop.hdfs.tools.DFSHAAdmin"
FAILOVER_PROVIDER = "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider"

LOG_SETTINGS = """\
log4j.rootLogger=INFO,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.layout=org.apache.log4j.SimpleLayout
log4j.appender.console.Target=System.err
"""


class HdfsCluster:
    """Files are private to the user who put them, so a read proves who the reader is."""

    def __init__(
        self,
        directory: Path,
        *,
        high_availability: bool = False,
        realm: Realm | None = None,
        datanodes: int = 1,
    ) -> None:
        self._directory = directory
        self._high_availability = high_availability
        self._realm = realm
        self.datanodes = [f"dn{number}" for number in range(1, datanodes + 1)]
        self._daemons: dict[str, Daemon] = {}
        names = ["nn1", "nn2"] if high_availability else ["nn1"]
        ports = iter(free_ports(2 * len(names)))
        # Kerberos finds the server's principal by this host name.
        self._rpc_addresses = {name: f"localhost:{next(ports)}" for name in names}
        self._http_addresses = {name: f"{LOOPBACK}:{next(ports)}" for name in names}
        self.url = f"hdfs://{NAMESERVICE if high_availability else self._rpc_addresses['nn1']}"

    def __enter__(self) -> Self:
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        for daemon in self._daemons.values():
            daemon.kill()

    def put(self, source: Path, destination: str, user: str) -> None:
        self.shell(user, "-put", str(source), destination)

    def shell(self, user: str, *arguments: str) -> str:
        """Runs Hadoop's own `hdfs dfs`."""
        return run_tool(self._java(SHELL, *arguments), self._environment(user))

    def make_active(self, namenode: str) -> None:
        self._ha_admin("-transitionToActive", "--forceactive", namenode)

    def make_standby(self, namenode: str) -> None:
        self._ha_admin("-transitionToStandby", namenode)

    def kill(self, node: str) -> None:
        self._daemons[node].kill()

    def pid(self, node: str) -> int:
        return self._daemons[node].pid

    def ha_properties(self) -> dict[str, str]:
        return {
            "dfs.nameservices": NAMESERVICE,
            f"dfs.ha.namenodes.{NAMESERVICE}": ",".join(self._rpc_addresses),
            f"dfs.client.failover.proxy.provider.{NAMESERVICE}": FAILOVER_PROVIDER,
        } | _per_namenode("dfs.namenode.rpc-address", self._rpc_addresses)

    def _start(self) -> None:
        self._write_configuration()
        run_tool(self._server(NAMENODE, "nn1", "-format", "-force"), self._environment())
        if self._high_availability:
            shutil.copytree(self._directory / "nn1", self._directory / "nn2")
        servers = dict.fromkeys(self._rpc_addresses, NAMENODE) | dict.fromkeys(
            self.datanodes, DATANODE
        )
        for name, main_class in servers.items():
            self._daemons[name] = Daemon(
                self._server(main_class, name), self._environment(), self._directory / f"{name}.log"
            )
        for name in self._rpc_addresses:
            self._daemons[name].wait_for_output("NameNode RPC up at")
        for name in self.datanodes:
            self._daemons[name].wait_for_output(
                "Successfully sent block report", len(self._rpc_addresses)
            )
        if self._high_availability:
            self.make_active("nn1")
        self.shell(SERVER_PRINCIPAL if self._realm else SUPERUSER, "-chmod", "777", "/")

    def _ha_admin(self, *arguments: str) -> None:
        run_tool(self._java(HA_ADMIN, *arguments), self._environment(SUPERUSER))

    def _server(self, main_class: str, name: str, *arguments: str) -> Command:
        options = [f"-Dhadoop.tmp.dir={self._directory / name}"]
        if self._high_availability and main_class == NAMENODE:
            options.append(f"-Ddfs.ha.namenode.id={name}")
        return self._java(main_class, *options, *arguments)

    def _java(self, main_class: str, *arguments: str) -> Command:
        options = [
            *("-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"),
            *("-Djava.net.preferIPv4Stack=true", f"-Djava.io.tmpdir={self._directory}"),
            *("-cp", f"{self._directory / 'conf'}:{cached('hadoop/lib')}/*"),
        ]
        if self._realm:
            options += [
                f"-Djava.security.krb5.conf={self._realm.config_path}",
                "--add-exports=java.security.jgss/sun.security.krb5=ALL-UNNAMED",
            ]
        return [cached("java/bin/java"), *options, main_class, *arguments]

    def _environment(self, user: str | None = None) -> dict[str, str]:
        """A client's environment, or without a user a server's."""
        environment = {"PATH": os.environ["PATH"]}
        if not self._realm:
            environment["HADOOP_USER_NAME"] = user or SUPERUSER
        elif user:
            environment["KRB5CCNAME"] = str(self._realm.ticket_cache(user))
        return environment

    def _write_configuration(self) -> None:
        settings = {
            "fs.defaultFS": self.url,
            "fs.permissions.umask-mode": "077",
            "dfs.replication": str(len(self.datanodes)),
            "dfs.blocksize": str(BLOCK_BYTES),
            "dfs.heartbeat.interval": "1",
            "dfs.webhdfs.enabled": "false",
            "dfs.namenode.safemode.extension": "0",
            "dfs.namenode.http-address": self._http_addresses["nn1"],
            "dfs.datanode.hostname": "localhost",
            "dfs.datanode.address": f"{LOOPBACK}:0",
            "dfs.datanode.ipc.address": f"{LOOPBACK}:0",
            "dfs.datanode.http.address": f"{LOOPBACK}:0",
        }
        if self._high_availability:
            shared_edits = self._directory / "shared-edits"
            shared_edits.mkdir()
            settings["dfs.namenode.shared.edits.dir"] = shared_edits.as_uri()
            settings |= self.ha_properties()
            settings |= _per_namenode("dfs.namenode.http-address", self._http_addresses)
        if self._realm:
            settings |= _kerberos_settings(self._realm)

        conf = self._directory / "conf"
        # The servers insist on their web pages, which these jars lack.
        for pages in ("hdfs", "datanode", "static"):
            (conf / "webapps" / pages).mkdir(parents=True)
        (conf / "log4j.properties").write_text(LOG_SETTINGS)
        properties = "".join(
            f"<property><name>{name}</name><value>{value}</value></property>\n"
            for name, value in settings.items()
        )
        # Security is read from the first file alone, and HDFS's defaults override it.
        for file in ("core-site.xml", "hdfs-site.xml"):
            (conf / file).write_text(f"<configuration>\n{properties}</configuration>\n")


def _per_namenode(setting: str, values: Mapping[str, str]) -> dict[str, str]:
    return {f"{setting}.{NAMESERVICE}.{name}": value for name, value in values.items()}


def _kerberos_settings(realm: Realm) -> dict[str, str]:
    settings = {
        "hadoop.security.authentication": "kerberos",
        "hadoop.rpc.protection": "privacy",
        "dfs.block.access.token.enable": "true",
        "dfs.web.authentication.kerberos.principal": realm.principal(WEB_PRINCIPAL),
        "dfs.web.authentication.kerberos.keytab": str(realm.keytab(WEB_PRINCIPAL)),
        # A secure DataNode otherwise needs ports below 1024.
        "ignore.secure.ports.for.testing": "true",
    }
    for role in ("namenode", "datanode"):
        settings[f"dfs.{role}.kerberos.principal"] = realm.principal(SERVER_PRINCIPAL)
        settings[f"dfs.{role}.keytab.file"] = str(realm.keytab(SERVER_PRINCIPAL))
    return settings
