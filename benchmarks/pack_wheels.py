"""Packs jaxzero and the packages that it needs, for a Linux machine with no network.

    python benchmarks/pack_wheels.py --out wheels --installed there.txt

Copy the folder over, and run there: `pip install --no-index --find-links wheels jaxzero`.
"""

import platform
import subprocess
import sys
import tempfile
from pathlib import Path

import tyro
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

from jaxzero._utils.files import read_text
from jaxzero.errors import UserError

CHECKOUT = Path(__file__).parents[1]
OLDEST_GLIBC = 17


def main(
    out: Path,
    installed: Path | None = None,
    extras: tuple[str, ...] = (),
    python: str = "{}.{}".format(*sys.version_info),
    machine: str = platform.machine(),
    glibc: int = 28,
) -> None:
    """Builds jaxzero's wheel from this checkout, and downloads the others.

    Args:
        out: a new folder for the wheels.
        installed: what `pip list --format=freeze` prints on the other machine. Those packages are
            left out, and the rest are chosen to suit their versions.
        extras: jaxzero's extras to pack too, such as `cuda` if the other machine lacks JAX.
        python: the other machine's version of Python.
        machine: its processor, as `uname -m` prints it.
        glibc: the second number of its C library's version, such as 28 for 2.28.
    """
    if out.exists():
        raise UserError(f"{out} exists; name a new folder")
    present = [] if installed is None else requirements_in(installed)
    tags = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(OLDEST_GLIBC, glibc + 1))]
    target = [f"--python-version={python}", *(f"--platform={tag}_{machine}" for tag in tags)]
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent) as scratch:
        wheels, constraints = Path(scratch, "wheels"), Path(scratch, "constraints.txt")
        constraints.write_text("\n".join(map(str, present)), encoding="utf-8")
        pip("wheel", "--no-deps", f"--wheel-dir={wheels}", str(CHECKOUT))
        [own] = wheels.iterdir()
        wanted = f"{own}[{','.join(extras)}]" if extras else str(own)
        options = ["--only-binary=:all:", f"--constraint={constraints}", f"--dest={wheels}"]
        pip("download", *options, *target, wanted)
        names = {canonicalize_name(requirement.name) for requirement in present}
        for wheel in list(wheels.iterdir()):
            if parse_wheel_filename(wheel.name)[0] in names:
                wheel.unlink()
        wheels.rename(out)
    sizes = [wheel.stat().st_size for wheel in out.iterdir()]
    print(f"{len(sizes)} wheels in {out}, {sum(sizes) / 2**20:.1f} MiB in all")


def requirements_in(file: Path) -> list[Requirement]:
    """Returns the packages that `file` lists, except jaxzero, which is always packed."""
    found = []
    for number, line in enumerate(read_text(file).splitlines(), start=1):
        if text := line.partition("#")[0].strip():
            try:
                found.append(Requirement(text))
            except InvalidRequirement:
                raise UserError(
                    f"{file}, line {number}: {text[:60]!r} is not NAME==VERSION; "
                    "make the file with: pip list --format=freeze"
                ) from None
    return [each for each in found if canonicalize_name(each.name) != "jaxzero"]


def pip(*arguments: str) -> None:
    if subprocess.run([sys.executable, "-m", "pip", "--quiet", *arguments]).returncode:
        raise UserError(f"`pip {arguments[0]}` has failed; see its message above")


if __name__ == "__main__":
    try:
        tyro.cli(main)
    except UserError as error:
        sys.exit(str(error))
