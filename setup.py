"""The package: `refnet`, whose links to the eight scripts become copies, and `attention_util` by itself."""

import runpy
import sys
from pathlib import Path
from typing import List

from setuptools import find_packages, setup

HERE = Path(__file__).parent
UTIL = runpy.run_path(str(HERE / "util.py"))
if sys.version_info[:2] not in UTIL["PYTHONS"]:  # pip's own refusal would not say what to do
    raise UTIL["unsupported"]()


def requirements(name: str) -> List[str]:
    """The lines of a requirements file, without its comments."""
    lines = (HERE / name).read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


setup(
    name="refnet",
    version="2.0.0",
    description="RefNet (AAAI 2020): conversation that quotes a background document",
    long_description=(HERE / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.6.1,!=3.9.*,!=3.10.*,!=3.11.*,!=3.12.*,!=3.13.*,<3.15",
    py_modules=["attention_util"],
    packages=find_packages(include=["refnet", "refnet.*"]),
    package_data={"refnet.scoring": ["published_scores.csv"], "refnet.web": ["*.html", "*.css", "*.js"]},
    install_requires=requirements("requirements.txt"),
    extras_require={
        "cuda": requirements("requirements-cuda.txt"),
        "horovod": ["horovod==0.28.1"],
        "pretrained": requirements("requirements-pretrained.txt"),
        "serve": requirements("requirements-serve.txt"),
    },
    entry_points={"console_scripts": ["refnet = refnet.run_summarization:main"]},
)
