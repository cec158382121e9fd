"""The package list, which setup.cfg cannot express: glsl/ is installed as texpack/glsl."""

from setuptools import find_packages, setup

setup(
    packages=[*find_packages(include=["texpack", "texpack.*"]), "texpack.glsl"],
    package_dir={"texpack": "texpack", "texpack.glsl": "glsl"},
)
