"""What tests/install-real installs works, and a real test cannot skip unseen."""

import json
import os
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

from tests.kit.real import installed


@pytest.mark.real
def test_the_converted_model_repeats_a_word(llama_server):
    messages = [{"role": "user", "content": 'Repeat this word exactly: "heron"'}]
    body = json.dumps({"model": llama_server.model, "messages": messages}).encode()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"{llama_server.url}/chat/completions", body) as reply:
        assert "heron" in json.load(reply)["choices"][0]["message"]["content"].lower()


@pytest.mark.real
def test_sshd_accepts_a_key_from_ssh_keygen(tmp_path):
    programs, key = installed("openssh") / "bin", tmp_path / "key"
    subprocess.run([programs / "ssh-keygen", "-q", "-N", "", "-f", key], check=True)
    settings = f"AuthorizedKeysFile {key}.pub\nStrictModes no\nSetEnv HOME={tmp_path}\n"
    (tmp_path / "sshd_config").write_text(settings)
    sshd = f"{programs}/sshd -i -e -f {tmp_path}/sshd_config -h {key}"
    options = [
        f"ProxyCommand={sshd}",
        "StrictHostKeyChecking=no",
        "UserKnownHostsFile=/dev/null",
        "BatchMode=yes",
    ]
    argv = [programs / "ssh", "-F", "/dev/null", "-i", key, *(f"-o{one}" for one in options)]
    done = subprocess.run(
        [*argv, "localhost", "echo hello"], capture_output=True, text=True, env={}
    )
    assert done.stdout == "hello\n", done.stderr


@pytest.mark.parametrize(("strict", "outcome"), [("", "1 skipped"), ("1", "may not skip")])
def test_a_missing_program_skips_a_test_unless_the_run_is_strict(tmp_path, strict, outcome):
    test = "import pytest\n@pytest.mark.real\ndef test(opencode): pass\n"
    (tmp_path / "test_one.py").write_text(test)
    env = {
        "PATH": os.defpath,
        "PYTHONPATH": str(Path(__file__).parents[1]),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "ROUTEDECK_REAL": str(tmp_path),
        "ROUTEDECK_REAL_STRICT": strict,
    }
    argv = [sys.executable, "-m", "pytest", "-p", "tests.kit.real", "-p", "tests.kit.opencode"]
    done = subprocess.run(argv, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert outcome in done.stdout
    assert done.returncode == (1 if strict else 0)
