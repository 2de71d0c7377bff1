"""TLS, SASL and ACLs, against a broker that demands them."""

import os
import subprocess
from contextlib import closing
from types import SimpleNamespace

import pytest
import trustme
from broker import JavaBroker, free_port
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import pkcs12
from kafka import KafkaAdminClient
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ResourcePattern,
    ResourceType,
)
from making import cli, json_lines

from flowprism.stream.errors import FlowprismError
from flowprism.stream.kafka.cluster import Cluster
from flowprism.stream.kafka.topics import prepare

PASSWORD = "correct-horse-9"


@pytest.fixture(scope="module")
def secure(start_broker, tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("tls"), trustme.CA(key_type=trustme.KeyType.RSA)
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert(
        "client.test", key_type=trustme.KeyType.RSA
    ).private_key_and_cert_chain_pem.write_to_path(folder / "client.pem")
    own = authority.issue_cert("127.0.0.1", key_type=trustme.KeyType.RSA)
    key = serialization.load_pem_private_key(own.private_key_pem.bytes(), None)
    certificate, root = (
        x509.load_pem_x509_certificate(pem.bytes()) for pem in (own.cert_chain_pems[0], authority.cert_pem)
    )
    locked = serialization.BestAvailableEncryption(b"store")
    (folder / "keys.p12").write_bytes(
        pkcs12.serialize_key_and_certificates(b"broker", key, certificate, [root], locked)
    )
    (folder / "trust.p12").write_bytes(
        pkcs12.serialize_java_truststore([pkcs12.PKCS12Certificate(root, b"ca")], locked)
    )

    port, tls, sasl = free_port(), free_port(), free_port()
    login = "org.apache.kafka.common.security"
    users = f'user_admin="{PASSWORD}" user_limited="{PASSWORD}"'
    settings = {
        "listeners": f"PLAINTEXT://127.0.0.1:{port},SSL://127.0.0.1:{tls},SASL_SSL://127.0.0.1:{sasl}",
        **{f"ssl.{store}store.type": "PKCS12" for store in ("key", "trust")},
        **{f"ssl.{store}store.password": "store" for store in ("key", "trust")},
        "ssl.keystore.location": folder / "keys.p12",
        "ssl.truststore.location": folder / "trust.p12",
        "ssl.client.auth": "required",
        "ssl.principal.mapping.rules": "RULE:^.*$/admin/",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": f"{login}.plain.PlainLoginModule required {users};",
        "listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config": f"{login}.scram.ScramLoginModule required;",
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": f"{login}.scram.ScramLoginModule required;",
        "authorizer.class.name": "kafka.security.auth.SimpleAclAuthorizer",
        "super.users": "User:ANONYMOUS;User:admin",
    }
    server = start_broker(JavaBroker(port, settings))
    scram = ",".join(f"SCRAM-SHA-{bits}=[password={PASSWORD}]" for bits in (256, 512))
    user = ("--entity-type", "users", "--entity-name", "admin")
    subprocess.run(
        server.java(
            "kafka.admin.ConfigCommand",
            "--zookeeper",
            server.zookeeper,
            "--alter",
            "--add-config",
            scram,
            *user,
        ),
        check=True,
        capture_output=True,
    )
    return SimpleNamespace(
        folder=folder,
        **{name: f"127.0.0.1:{at}" for name, at in (("open", port), ("tls", tls), ("sasl", sasl))},
    )


def login(secure, prefix, **changes):
    """The settings of every command, as variables."""
    settings = {"kafka": secure.sasl, "prefix": prefix, "tls_ca": secure.folder / "ca.pem"}
    settings |= {"sasl_mechanism": "PLAIN", "sasl_username": "admin", "sasl_password": PASSWORD} | changes
    return os.environ | {f"FLOWPRISM_{name.upper()}": str(value) for name, value in settings.items() if value}


def whole_way(environment, capture, model):
    steps = [
        ("replay", capture, "--speed", "max", "--per-message", 100),
        ("run", "--model", model, "--drain"),
        ("alerts",),
    ]
    results = [cli(*step, env=environment) for step in steps]
    assert not any(PASSWORD in result.stdout + result.stderr for result in results)
    return json_lines(results[-1].stdout)


@pytest.mark.parametrize("mechanism", ["SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_every_client_logs_in_with_scram(secure, prefix, capture, model, mechanism):
    assert len(whole_way(login(secure, prefix, sasl_mechanism=mechanism), capture, model)) >= 12


def test_every_client_shows_its_certificate(secure, prefix, capture, model):
    certificate = {
        "kafka": secure.tls,
        "tls_cert": secure.folder / "client.pem",
        "sasl_username": None,
        "sasl_password": None,
    }

    assert len(whole_way(login(secure, prefix, **certificate), capture, model)) >= 12


def test_the_documented_rights_suffice_once_the_topics_exist(secure, prefix, capture, model):
    rights = [
        *(
            (ResourceType.TOPIC, operation)
            for operation in (ACLOperation.READ, ACLOperation.WRITE, ACLOperation.DESCRIBE_CONFIGS)
        ),
        (ResourceType.GROUP, ACLOperation.READ),
    ]
    patterns = [
        (ResourcePattern(kind, f"{prefix}.", ACLResourcePatternType.PREFIXED), right)
        for kind, right in rights
    ]
    patterns.append((ResourcePattern(ResourceType.CLUSTER, "kafka-cluster"), ACLOperation.IDEMPOTENT_WRITE))
    with closing(KafkaAdminClient(bootstrap_servers=secure.open)) as client:
        client.create_acls(
            [ACL("User:limited", "*", right, ACLPermissionType.ALLOW, on) for on, right in patterns]
        )
    limited = login(secure, prefix, sasl_username="limited")

    refusal = cli("run", "intake", "--drain", env=limited, status=1).stderr
    assert f"--topic {prefix}.window-checkpoints --partitions 4 --config cleanup.policy=compact" in refusal

    prepare(Cluster((secure.open,), prefix), [f"{prefix}.flows", f"{prefix}.telemetry"])
    assert len(whole_way(limited, capture, model)) >= 12


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"sasl_password": "wrong-horse"}, "the password"),
        ({"sasl_password": "wrong-horse", "sasl_mechanism": "SCRAM-SHA-512"}, "did not accept the password"),
        ({"tls_ca": None}, "--tls-ca"),
    ],
)
def test_a_failed_login_gives_its_cause_and_no_secret(secure, prefix, changes, cause):
    error = cli("alerts", env=login(secure, prefix, **changes), status=1).stderr

    assert cause in error
    assert "horse" not in error


def test_a_password_travels_only_over_tls_unless_told_otherwise_and_is_never_shown():
    cluster = Cluster(("kafka:9092",), sasl_username="user", sasl_password=PASSWORD)

    assert cluster.protocol == "SASL_SSL"
    assert PASSWORD not in repr(cluster)
    with pytest.raises(FlowprismError, match="would not use it"):
        Cluster(("kafka:9092",), security_protocol="PLAINTEXT", sasl_username="user", sasl_password=PASSWORD)
