import pytest

from flowprism.stream.kafka.cluster import Cluster


@pytest.fixture
def cluster(kafka, prefix):
    return Cluster((kafka,), prefix)


@pytest.fixture
def on(kafka, prefix):
    """The options that point a command at the test's own topics."""
    return "--kafka", kafka, "--prefix", prefix
