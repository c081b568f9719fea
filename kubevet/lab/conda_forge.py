"""conda-forge's builds of the control plane, which are for Linux on x86_64."""

import asyncio
import os
import shutil
import sys
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

from kubevet.errors import KubevetError

KUBERNETES = {"1.31": "1.31.4", "1.32": "1.32.3", "1.33": "1.33.4", "1.34": "1.34.3"}
ETCD = "3.4.16"
INDEX_SECONDS = 120
DOWNLOAD_SECONDS = 1800


def is_usable() -> bool:
    """py-rattler is large, so only the extra `lab` installs it."""
    return find_spec("rattler") is not None


def fetch(wanted: Mapping[str, str], scratch: Path) -> None:
    """Download the packages, given as name and version, into `scratch/bin`."""
    asyncio.run(_unpack(wanted, scratch))


async def _unpack(wanted: Mapping[str, str], scratch: Path) -> None:
    import rattler
    from rattler.package_streaming import download_and_extract

    client = rattler.Client.default_client(max_retries=1, timeout=DOWNLOAD_SECONDS)
    # The programs are static, so what their packages depend on is not needed.
    try:
        query = rattler.Gateway(scratch / "index", client=client).query(
            ["conda-forge"],
            [rattler.Subdir.current()],
            [f"{name} =={version}" for name, version in wanted.items()],
            recursive=False,
        )
        (found,) = await asyncio.wait_for(query, INDEX_SECONDS)
        newest = {r.name.normalized: r for r in sorted(found, key=lambda r: r.build_number)}
        if absent := wanted.keys() - newest.keys():
            raise LookupError(f"it lacks {' and '.join(sorted(absent))}")
        for name, record in newest.items():
            print(f"  {name} {record.version} ({(record.size or 0) / 1e6:.0f} MB) ...", end=" ")
            sys.stdout.flush()
            await download_and_extract(client, record.url, scratch / name, record.sha256)
            shutil.copytree(
                scratch / name / "bin", scratch / "bin", copy_function=os.rename, dirs_exist_ok=True
            )
            print("done", flush=True)
    except Exception as error:  # rattler's exceptions have no common base
        cause = str(error).strip().partition("\n")[0] or "no answer came"
        raise KubevetError(f"Cannot fetch the lab from conda-forge: {cause}.") from None
