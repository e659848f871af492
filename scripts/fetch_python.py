"""Installs conda-forge's build of a Python version into a folder. Usage: fetch_python.py VERSION FOLDER"""

import asyncio
import os
import sys

import rattler


async def fetch(version: str, folder: str) -> None:
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], [f"python {version}.*"], virtual_packages=machine)
    await rattler.install(records, folder, show_progress=False)


if __name__ == "__main__":
    asyncio.new_event_loop().run_until_complete(fetch(*sys.argv[1:]))
    os._exit(0)  # rattler's threads can crash the interpreter while it shuts down
