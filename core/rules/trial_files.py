"""Sorts a repository's files for a trial: those that judge an attempt, and those it may change."""

import re

_TEST_MODULE = re.compile(
    rb"""(?:\A|/)(?:
        test_[^/]*\.\w+ | tests?\.py | [^/]*_(?:test|tests|spec)\.\w+
      | [^/]*\.(?:test|spec)\.\w+ | [^/]*Tests?\.(?:java|kt|scala|cs|swift|php)
    )\Z""",
    re.VERBOSE,
)
_TEST_FOLDER = re.compile(
    rb"(?:\A|/)(?:tests?|specs?|testing|testdata|__(?:tests|mocks|snapshots|fixtures)__)(?:/|\Z)"
)
_CODE = re.compile(rb"\.(?:py|[cm]?[jt]sx?|go|rs|rb|exs?|java|kt|scala|cs|swift|php|sh|bats)\Z")
_TEST_SETTINGS = re.compile(
    rb"""(?:\A|/)(?:
        conftest\.py | \.?pytest\.(?:ini|toml) | tox\.(?:ini|toml) | noxfile\.py | \.coveragerc
      | pyproject\.toml | setup\.(?:cfg|py) | hatch\.toml | uv\.toml | \.python-version
      | package\.json | \.npmrc | \.yarnrc[^/]* | bunfig\.toml | deno\.jsonc?
      | (?:jest|vitest|vite|karma|playwright|ava|babel)\.(?:conf|config|setup|workspace)\.[^/]+
      | \.(?:mocharc|babelrc|nycrc|taprc|rspec)[^/]* | setupTests\.\w+ | tsconfig[^/]*\.json
      | Cargo\.toml | go\.(?:mod|work) | pom\.xml | build\.gradle[^/]* | phpunit\.xml[^/]*
      | (?:GNUm|[Mm])akefile | [Jj]ustfile | Rakefile | \.gitattributes
      | (?:site|user)customize(?:\.\w+)? | \.cargo | [^/]+\.(?:dist|egg)-info | __pycache__
    )(?:/|\Z)""",
    re.VERBOSE,
)
_RUNNER = re.compile(rb"(?:\A|/)(?:_?pytest|pluggy|unittest|doctest|coverage)(?:\.pyc?\Z|/)")
_DOCUMENT = re.compile(
    rb"\.(?:md|rst|txt|adoc|lock)\Z|\A(?:docs?|\.[^/]+)(?:/|\Z)|\A(?:CHANGE|LICEN|AUTHORS|NEWS)"
)


def is_test(name: bytes) -> bool:
    """Whether it is a test, or data of one."""
    return bool(_TEST_MODULE.search(name) or _TEST_FOLDER.search(name))


def is_test_module(name: bytes) -> bool:
    """Whether a test runner can be given it by name."""
    return bool(_TEST_MODULE.search(name) and _CODE.search(name))


def judges(name: bytes) -> bool:
    """Whether it is a test or can configure tests, so that the commit's own version is used."""
    return is_test(name) or bool(_TEST_SETTINGS.search(name))


def shadows_runner(name: bytes) -> bool:
    """Whether Python could import it in place of the test runner."""
    return bool(_RUNNER.search(name))


def is_source(name: bytes) -> bool:
    return not (judges(name) or _DOCUMENT.search(name))
