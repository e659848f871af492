"""The package: `refnet`, whose links to the eight scripts become copies, and `attention_util` by itself."""

from pathlib import Path

from setuptools import find_packages, setup

HERE = Path(__file__).parent
LINES = (HERE / "requirements.txt").read_text(encoding="utf-8").splitlines()

setup(
    name="refnet",
    version="1.0.0",
    description="RefNet (AAAI 2020): conversation that quotes a background document",
    long_description=(HERE / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.6.1,<3.9",
    py_modules=["attention_util"],
    packages=find_packages(include=["refnet", "refnet.*"]),
    package_data={"refnet.scoring": ["report.html"]},
    install_requires=[line for line in LINES if line and not line.startswith("#")],
    extras_require={"horovod": ["horovod==0.28.1"]},
    entry_points={"console_scripts": ["refnet = refnet.run_summarization:main"]},
)
