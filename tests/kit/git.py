"""git in a sandbox's project."""

import subprocess


def git(sandbox, *arguments):
    identity = ["-c", "user.name=maintainers", "-c", "user.email=maintainers@example.com"]
    done = subprocess.run(
        ["git", *identity, *arguments],
        cwd=sandbox.project,
        env=sandbox.env,
        capture_output=True,
        check=True,
    )
    return done.stdout.decode()
