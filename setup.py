"""The package: flat modules at top level, with the versions in requirements.txt."""

from pathlib import Path

from setuptools import setup

HERE = Path(__file__).parent
LINES = (HERE / "requirements.txt").read_text(encoding="utf-8").splitlines()

setup(
    name="refnet",
    version="1.0.0",
    description="RefNet (AAAI 2020): conversation that quotes a background document",
    long_description=(HERE / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.6.1,<3.9",
    py_modules=[path.stem for path in HERE.glob("*.py") if path.stem != "setup"],
    packages=["corpus", "scoring"],
    package_data={"scoring": ["report.html"]},
    install_requires=[line for line in LINES if line and not line.startswith("#")],
    extras_require={"horovod": ["horovod==0.28.1"]},
    entry_points={"console_scripts": ["refnet = run_summarization:main"]},
)
