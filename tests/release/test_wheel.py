"""The wheel, built from the sources and installed outside the checkout. It needs no network."""

import ast
import re
import subprocess
import sys
import zipfile
from importlib.metadata import PathDistribution, packages_distributions

from tests.release.installing import UV, assert_it_runs_the_demo, copy_sources, lend_libraries


def build(sources):
    """By way of the source archive."""
    files = copy_sources(sources)
    uv("build", "--no-build-isolation", "--python", sys.executable, sources)
    (wheel,) = sources.glob("dist/*.whl")
    return wheel, {f"routedeck/{file.as_posix()}" for file in files}


def install(wheel, folder):
    uv("venv", "--python", sys.executable, folder)
    uv("pip", "install", "--no-deps", "--python", folder, wheel)
    return lend_libraries(folder)


def uv(*arguments):
    subprocess.run([UV, "--quiet", "--offline", "--no-cache", *arguments], check=True)


def normalised(name):
    return re.sub(r"[-_.]+", "-", name).lower()


def undeclared_imports(packages):
    (metadata,) = packages.glob("routedeck-*.dist-info")
    required = PathDistribution(metadata).requires
    declared = {normalised(re.match(r"[\w.-]+", one)[0]) for one in required}
    imported = set()
    for file in (packages / "routedeck").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {one.name.partition(".")[0] for one in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    providers = packages_distributions()
    return {
        name
        for name in imported - sys.stdlib_module_names - {"routedeck"}
        if declared.isdisjoint(map(normalised, providers.get(name, ())))
    }


def test_the_wheel_is_whole_and_its_demo_runs(sandbox):
    wheel, sources = build(sandbox.folder / "sources")
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == sources

    programs = sandbox.folder / "installed" / "bin"
    packages = install(wheel, programs.parent)
    assert undeclared_imports(packages) == set()
    assert_it_runs_the_demo(sandbox, programs / "routedeck", packages)
