import pytest

from tests.kit.hosts import hosts
from tests.kit.ssh_hosts import ssh_hosts

__all__ = ["hosts", "ssh_hosts"]


@pytest.fixture
def build(hosts):
    far = hosts.add("build")
    far.add_stand_in("atlas", "north")
    return far
