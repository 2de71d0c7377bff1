"""Where Kafka is and how to log in, set once for every client."""

import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import FlowprismError

SERVICES = ("intake", "window", "score")
PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")


class Unreachable(FlowprismError):
    """The broker does not answer. It may later."""


@dataclass(frozen=True)
class Cluster:
    kafka: tuple[str, ...]  # bootstrap servers
    prefix: str = "flowprism"
    partitions: int = 4  # of topics that are made
    security_protocol: str | None = None
    tls_ca: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    sasl_mechanism: str = "SCRAM-SHA-512"
    sasl_username: str | None = None
    sasl_password: str | None = field(default=None, repr=False)
    sasl_password_file: Path | None = None

    def __post_init__(self) -> None:
        has_password = self.sasl_password is not None or self.sasl_password_file is not None
        if not self.protocol.startswith("SASL") and (self.sasl_username or has_password):
            raise FlowprismError(f"a SASL user or password is set, but {self.protocol} would not use it")
        if self.protocol.startswith("SASL") and not (self.sasl_username and has_password):
            raise FlowprismError(
                "SASL needs --sasl-username, and --sasl-password-file or FLOWPRISM_SASL_PASSWORD"
            )
        if not self.protocol.endswith("SSL") and (self.tls_ca or self.tls_cert):
            raise FlowprismError(f"a certificate is set, but {self.protocol} would not use it")
        if self.tls_key and not self.tls_cert:
            raise FlowprismError("--tls-key needs --tls-cert")

    @property
    def protocol(self) -> str:
        """Unless told otherwise, a password never travels without TLS."""
        implied = "SASL_SSL" if self.sasl_username else "SSL" if self.tls_ca or self.tls_cert else "PLAINTEXT"
        return self.security_protocol or implied

    @property
    def address(self) -> str:
        return ",".join(self.kafka)

    def topic(self, name: str) -> str:
        return f"{self.prefix}.{name}"

    @property
    def inputs(self) -> tuple[str, str]:
        """The topics that intake reads unless told otherwise."""
        return self.topic("flows"), self.topic("telemetry")

    def client(self) -> dict[str, Any]:
        """The arguments that kafka-python's and aiokafka's clients all take."""
        arguments = {
            "bootstrap_servers": list(self.kafka),
            "client_id": self.prefix,
            "security_protocol": self.protocol,
        }
        if self.protocol.startswith("SASL"):
            file = self.sasl_password_file
            password = file.read_text().rstrip("\r\n") if file else str(self.sasl_password)
            arguments |= {
                "sasl_mechanism": self.sasl_mechanism,
                "sasl_plain_username": str(self.sasl_username),
                "sasl_plain_password": password,
            }
        return arguments | ({"ssl_context": self._tls()} if self.protocol.endswith("SSL") else {})

    def _tls(self) -> ssl.SSLContext:
        """The broker's certificate and name are always checked."""
        try:
            context = ssl.create_default_context(cafile=self.tls_ca)
            if self.tls_cert:
                context.load_cert_chain(self.tls_cert, self.tls_key, password="")
        except OSError as error:
            files = ", ".join(str(path) for path in (self.tls_ca, self.tls_cert, self.tls_key) if path)
            raise FlowprismError(f"cannot use {files} as unencrypted PEM: {error}") from error
        return context
