"""Installers for the acceptance runs: uv, and conda-forge for programs."""

import asyncio
import sys

import rattler

UV = [sys.executable, "-m", "uv", "--quiet"]


def install_program(spec, folder):
    """Returns the folder that has its commands."""
    install_into(folder / "env", spec)
    return folder / "env" / "bin"


def install_into(prefix, *specs, seen_as=None, platform=None):
    """`seen_as` is the prefix's path for those who will run the program, on `platform`."""

    async def install():
        system = rattler.VirtualPackage.detect()
        where = [platform, "noarch"] if platform else None
        records = await rattler.solve(
            ["conda-forge"], specs, platforms=where, virtual_packages=system
        )
        await rattler.install(
            records, prefix, alternative_target_prefix=seen_as, show_progress=False
        )

    asyncio.run(install())
