"""Collecting cases, and writing them out."""

import json
import shutil

from generator.signing import canonical

VALID = {"status": "valid", "codes": []}


def invalid(*codes, **more):
    return {"status": "invalid", "codes": sorted(codes), **more}


def indeterminate(*codes, **more):
    return {"status": "indeterminate", "codes": sorted(codes), **more}


class Folder(dict):
    """Files by name, such as an export."""


class Suite:
    def __init__(self):
        self.cases = {}
        self._files = {}
        self._paths = {}

    def add(self, id, operation, expected, files=None, values=None, **more):
        """`files` maps a role's file name, such as keys.json, to bytes, JSON or a `Folder`."""
        assert id not in self.cases, id
        paths = {
            name.partition(".")[0]: self._store(f"inputs/{id}.{name}", content)
            for name, content in (files or {}).items()
            if content is not None
        }
        parts = {"files": paths, "values": values, "expected": expected, **more}
        self.cases[id] = {"id": id, "operation": operation} | {k: v for k, v in parts.items() if v}

    def share(self, name, content):
        """Give a file that many cases use a name of its own."""
        self._store(f"inputs/{name}", content)

    def write(self, folder):
        shutil.rmtree(folder / "inputs", ignore_errors=True)
        for name, data in self._files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
        manifest = {"jepkit_vectors": 1, "cases": list(self.cases.values())}
        (folder / "manifest.json").write_bytes(json.dumps(manifest, indent=1).encode() + b"\n")

    def _store(self, path, content):
        """Equal inputs are stored once."""
        parts = content.items() if isinstance(content, Folder) else [("", content)]
        files = tuple((name, _bytes(data)) for name, data in parts)
        if files not in self._paths:
            self._paths[files] = path
            self._files |= {f"{path}/{name}".rstrip("/"): data for name, data in files}
        return self._paths[files]


def _bytes(content):
    return content if isinstance(content, bytes) else canonical(content) + b"\n"
