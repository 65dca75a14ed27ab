"""Installers for the acceptance runs: uv, and conda-forge for programs."""

import asyncio
import sys

import rattler

UV = [sys.executable, "-m", "uv", "--quiet"]


def install_program(spec, folder):
    """Returns the folder that has its commands."""

    async def install():
        system = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], [spec], virtual_packages=system)
        await rattler.install(records, target_prefix=folder / "env", show_progress=False)

    asyncio.run(install())
    return folder / "env" / "bin"
