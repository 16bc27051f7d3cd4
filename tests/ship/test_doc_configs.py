"""Every config that the docs show is accepted."""

import re

import pytest

from harness import ROOT

EXAMPLES = {
    f"{path.stem}-{number}": block
    for path in sorted(ROOT.glob("docs/*.md"))
    for number, block in enumerate(re.findall(r"```toml\n(.*?)```", path.read_text(), re.DOTALL))
}


@pytest.fixture
def read_config(regate, tmp_path):
    """`connect` reads the config, and starts none of its servers."""

    def read(text):
        (tmp_path / "config.toml").write_text(text)
        return regate("connect", "cursor", "--config", "config.toml")

    return read


@pytest.mark.parametrize("example", EXAMPLES)
def test_an_example_is_accepted(read_config, example):
    result = read_config(EXAMPLES[example])
    assert result.returncode == 0, result.stderr


def test_a_wrong_example_is_noticed(read_config):
    assert "unknown key" in read_config(EXAMPLES["configuration-0"].replace("network", "netwrok")).stderr
