"""Build pytfx's wheel, as a back end for pip (PEP 517) that needs only Go and a C compiler.

The wheel holds libtfx, and an extension module on Python's stable ABI that calls it.
"""

import base64
import hashlib
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COMMAND = "./cmd/libtfx"
OLDEST = "cp311"  # as Py_LIMITED_API in spare.h
LICENCE = re.compile(r"licen[cs]e|^(copying|notice|patents|authors)", re.IGNORECASE)


class UnsupportedOperation(Exception):
    """PEP 517's name for the refusal to make a source archive."""


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    raise UnsupportedOperation("pytfx is built from a clone of tfx's repository")


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None) -> str:
    check_tools()
    with tempfile.TemporaryDirectory() as scratch:
        library, extension = compile_into(Path(scratch))
        version = python_version(go("version", "-m", str(library)))
        sources = [path for path in (ROOT / "python/pytfx").iterdir() if path.suffix in (".py", ".pyi", ".typed")]
        files = {f"pytfx/{path.name}": path.read_bytes() for path in [*sources, library, extension]}
    info, tag, notices = f"pytfx-{version}.dist-info", f"{OLDEST}-abi3-{platform_tag()}", licences()
    files |= {f"{info}/licenses/{name}": path.read_bytes() for name, path in notices.items()}
    files[f"{info}/METADATA"] = metadata(version, sorted(notices)).encode()
    files[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nGenerator: pytfx\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    name = f"pytfx-{version}-{tag}.whl"
    write(Path(wheel_directory, name), files, f"{info}/RECORD")
    return name


def check_tools() -> None:
    if sys.platform not in ("linux", "darwin"):
        raise SystemExit(f"pytfx builds on Linux and macOS, not on {sys.platform}")
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        raise SystemExit("pytfx needs Python's stable ABI, which this free-threaded Python lacks")
    if not shutil.which("go"):
        raise SystemExit("building pytfx needs Go 1.26 or later, and there is no go on PATH")
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        raise SystemExit("building pytfx needs Python.h, which on Debian is in the package python3-dev")


def go(*args: str) -> str:
    # The kernels are chosen at run time, so the rest is built for any processor of the kind.
    env = os.environ | {"CGO_ENABLED": "1", "GOAMD64": "v1", "GOARM64": "v8.0"}
    return subprocess.run(["go", *args], cwd=ROOT, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout


def compile_into(folder: Path) -> tuple[Path, Path]:
    """Return the library and the extension, which looks for the library beside itself."""
    if sys.platform == "darwin":
        library, own_name = folder / "libtfx.dylib", "-install_name,@rpath/libtfx.dylib"
        linking = ["-bundle", "-undefined", "dynamic_lookup", "-Wl,-rpath,@loader_path"]
    else:
        library, own_name = folder / "libtfx.so", "-soname,libtfx.so"
        linking = ["-shared", "-s", "-Wl,-rpath,$ORIGIN"]
    flags = ["-trimpath", "-buildvcs=true", "-buildmode=c-shared", f"-ldflags=-s -w -extldflags=-Wl,{own_name}"]
    go("build", *flags, "-o", str(library), COMMAND)
    extension = folder / "_core.abi3.so"
    includes = [f"-I{path}" for path in (ROOT / COMMAND, sysconfig.get_path("include"), sysconfig.get_path("platinclude"))]
    compiler = [*shlex.split(go("env", "CC")), "-O2", "-fPIC", "-pthread", "-fvisibility=hidden", *shlex.split(os.environ.get("CFLAGS", ""))]
    subprocess.run([*compiler, *includes, *sorted(ROOT.glob("python/*.c")), library, *linking, "-o", extension], check=True)
    return library, extension


def python_version(build_info: str) -> str:
    """Translate the version that Go took from git: a tag, or else a pseudo-version with the time of the commit."""
    version = re.findall(r"^\tmod\t\S+\t(\S+)", build_info, re.MULTILINE)[0]
    match = re.fullmatch(r"v(\d+\.\d+\.\d+)(-.+?)?(\+dirty)?", version)
    if not match:
        return "0.0.0.dev0"
    release, early, dirty = match.groups("")
    if commit := re.search(r"(\d{14})-([0-9a-f]{12})$", early):
        return f"{release}.dev{commit[1]}+g{commit[2]}" + dirty.replace("+", ".")
    return release + (".dev0" if early else "") + dirty


def platform_tag() -> str:
    """Promise only this kind of machine: the wheel needs a C library as new as the one that it is built on."""
    if sys.platform == "darwin":
        return f"macosx_{platform.mac_ver()[0].split('.')[0]}_0_{platform.machine()}"
    return sysconfig.get_platform().replace("-", "_")


def licences() -> dict[str, Path]:
    """Return tfx's licence, and those above each package of another module that is linked in."""
    found = {"LICENSE": ROOT / "LICENSE"}
    template = "{{if and .Module (not .Module.Main)}}{{.Module.Path}}\t{{.Module.Dir}}\t{{.Dir}}{{end}}"
    for line in go("list", "-deps", "-f", template, COMMAND).splitlines():
        module, root, package = line.split("\t")
        within = Path(package).relative_to(root)
        entries = [entry for folder in (within, *within.parents) for entry in Path(root, folder).iterdir()]
        notices = [entry for entry in entries if LICENCE.search(entry.name) and entry.suffix != ".go"]
        if not notices:
            raise SystemExit(f"{module} has no licence")
        for notice in notices:
            found |= {f"{module}/{path.relative_to(root)}": path for path in (notice, *notice.rglob("*")) if path.is_file()}
    # Go's own are word for word those of its x modules, and some distributions keep none in GOROOT.
    return found | {f"go/{name}": found[f"golang.org/x/sys/{name}"] for name in ("LICENSE", "PATENTS")}


def metadata(version: str, notices: list[str]) -> str:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    fields = [
        ("Metadata-Version", "2.4"),
        ("Name", project["name"]),
        ("Version", version),
        ("Summary", project["description"]),
        ("Requires-Python", project["requires-python"]),
        *(("Requires-Dist", dependency) for dependency in project["dependencies"]),
        *(("License-File", name) for name in notices),
        ("Description-Content-Type", "text/markdown"),
    ]
    return "".join(f"{key}: {value}\n" for key, value in fields) + "\n" + (ROOT / "docs/guides/python.md").read_text(encoding="utf-8")


def write(wheel: Path, files: dict[str, bytes], record: str) -> None:
    def digest(data: bytes) -> str:
        return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()

    names = sorted(files, key=lambda name: (".dist-info/" in name, name))
    listing = "".join(f"{name},sha256={digest(files[name])},{len(files[name])}\n" for name in names) + f"{record},,\n"
    partial = wheel.with_suffix(".partial")
    with zipfile.ZipFile(partial, "w") as archive:
        for name, data in [*((name, files[name]) for name in names), (record, listing.encode())]:
            # The default date is fixed, so one commit always gives the same wheel.
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o100644 << 16
            archive.writestr(member, data, zipfile.ZIP_DEFLATED)
    partial.replace(wheel)
