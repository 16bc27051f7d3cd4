import pytest

from ghidra.lab import Sample, install_or_skip
from harness import Gateway


@pytest.fixture(scope="session")
def install():
    return install_or_skip()


@pytest.fixture(scope="session")
def lab(install):
    """One gateway for all files, because each JVM costs seconds."""
    with Gateway("[backends.ghidra]\nservers = true\n") as running:
        running.require("ghidra")
        yield running


@pytest.fixture(scope="session")
def kiosk(lab):
    """An analysed PIE with symbols, which no test may edit."""
    return Sample(lab).analysed()
