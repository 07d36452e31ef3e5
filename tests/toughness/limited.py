"""Launchers that put a command under the system's limits."""

import shutil
import subprocess

import pytest


def under_ulimit(*options):
    return ["/bin/sh", "-c", f'ulimit {" ".join(options)} && exec "$@"', "sh"]


def unshared(*options):
    """Skips the test where the system gives no such namespace."""
    launcher = [shutil.which("unshare"), *options]
    if not launcher[0] or subprocess.run([*launcher, "true"], capture_output=True).returncode:
        pytest.skip("needs Linux namespaces")
    return launcher
