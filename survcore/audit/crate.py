"""Describes a bundle's files as RO-Crate 1.1 (https://w3id.org/ro/crate/1.1)."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote, urlsplit

from survcore.audit.results import BUNDLED_RESULTS

README = "README.md"
METADATA = "ro-crate-metadata.json"
STUDY_FILE = "study.yaml"
SPECIFICATION = "https://w3id.org/ro/crate/1.1"
NO_LICENCE = "No licence is granted. Ask the study's authors before you reuse it."
MEDIA_TYPES = {
    ".csv": "text/csv",
    ".docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    ".gz": "application/gzip",
    ".html": "text/html",
    ".json": "application/json",
    ".md": "text/markdown",
    ".parquet": "application/vnd.apache.parquet",
    ".pdf": "application/pdf",
    ".png": "image/png",
    ".svg": "image/svg+xml",
    ".tsv": "text/tab-separated-values",
    ".txt": "text/plain",
    ".whl": "application/zip",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    ".yaml": "application/yaml",
}


@dataclass(frozen=True)
class PackedFile:
    size: int
    sha256: str


def describe_crate(
    manifest: dict[str, Any], files: Mapping[str, PackedFile], licence: str | None, authors: Iterable[str]
) -> dict[str, Any]:
    """An input that is not in the archive is a contextual entity, since a data entity would promise its file."""
    title = manifest["settings"]["study"]["title"]
    version = manifest["software"]["survcore"]
    absent = {name: sha256 for name, sha256 in manifest["inputs"].items() if name not in files}
    inputs = [{"@id": f"#input/{quote(name)}" if name in absent else quote(name)} for name in manifest["inputs"]]
    terms = _licence(licence)
    # The software that ran is the archive's own wheel or, without one, what the README says to install.
    software = quote(next((name for name in files if name.endswith(".whl") and name not in manifest["inputs"]), README))
    people = [{"@id": f"#author/{n}", "@type": "Person", "name": name} for n, name in enumerate(authors, 1)]
    graph = [
        {"@id": METADATA, "@type": "CreativeWork", "conformsTo": {"@id": SPECIFICATION}, "about": {"@id": "./"}},
        {
            "@id": "./",
            "@type": "Dataset",
            "name": title,
            "description": f"The settings, results and software of a survival study run by survcore {version}.",
            "datePublished": date.today().isoformat(),
            "license": {"@id": terms["@id"]},
            **({"author": [{"@id": person["@id"]} for person in people]} if people else {}),
            "hasPart": _references(files),
            "mentions": {"@id": "#run"},
        },
        terms,
        *people,
        {
            "@id": "#run",
            "@type": "CreateAction",
            "name": "survcore run",
            "description": f"{BUNDLED_RESULTS}/manifest.json says which rule made each file, and from what.",
            "instrument": {"@id": "#survcore"},
            "object": [{"@id": STUDY_FILE}, *inputs],
            "result": _references(name for name in files if name.startswith(f"{BUNDLED_RESULTS}/")),
        },
        {"@id": "#survcore", "@type": "SoftwareApplication", "name": "survcore", "version": version, "url": software},
        *(_file(name, packed) for name, packed in files.items()),
        *(_absent_input(name, sha256) for name, sha256 in absent.items()),
    ]
    return {"@context": [f"{SPECIFICATION}/context", {"sha256": "http://schema.org/sha256"}], "@graph": graph}


def _licence(given: str | None) -> dict[str, str]:
    text = given or NO_LICENCE
    is_address = text.startswith(("http://", "https://")) and " " not in text and urlsplit(text).netloc
    name = given or "No licence"
    return {"@id": text if is_address else "#licence", "@type": "CreativeWork", "name": name, "description": text}


def _file(name: str, packed: PackedFile) -> dict[str, str]:
    return {
        "@id": quote(name),
        "@type": "File",
        "name": name,
        "contentSize": str(packed.size),
        "encodingFormat": MEDIA_TYPES.get(PurePosixPath(name).suffix.lower(), "application/octet-stream"),
        "sha256": packed.sha256,
    }


def _absent_input(name: str, sha256: str) -> dict[str, str]:
    entity = {
        "@id": f"#input/{quote(name)}",
        "@type": "DigitalDocument",
        "name": name,
        "description": "An input that is not in this archive. Get it from the study's authors.",
    }
    return entity | {"sha256": sha256} if sha256 else entity


def _references(names: Iterable[str]) -> list[dict[str, str]]:
    return [{"@id": quote(name)} for name in names]
