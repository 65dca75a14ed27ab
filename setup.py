"""Maps the packages to their folders; the metadata is in pyproject.toml."""

from setuptools import find_packages, setup

setup(
    packages=[
        *find_packages(include=["re2_keras*"]),
        *find_packages("pipeline"),
        *find_packages("serving"),
        *find_packages("compat"),
    ],
    package_dir={
        "re2_keras": "re2_keras",
        "re2_pipeline": "pipeline/re2_pipeline",
        "re2_serving": "serving/re2_serving",
        "re2_core": "compat/re2_core",
        "re2_cli": "compat/re2_cli",
    },
    package_data={"": ["py.typed", "*.lock", "characters.json", "templates/*"]},
)
