"""Enough of the Hub's HTTP API, in memory, for the real clients to push and load."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

TOKEN, READ_TOKEN, USER = "hf_write", "hf_read", "surgeon"
REPO = r"(?P<repo>[\w.-]+/[\w.-]+?)"
API = rf"/api/(?P<kind>model|dataset|space)s/{REPO}"
WEB = rf"/(?:(?P<kind>dataset|space)s/)?{REPO}"
ROUTES = {
    "create": "POST /api/repos/create",
    "validate": "POST /api/validate-yaml",
    "preupload": f"POST {API}/preupload/main",
    "commit": f"POST {API}/commit/main",
    "settings": f"PUT {API}/settings",
    "batch": rf"POST {WEB}\.git/info/lfs/objects/batch",
    "blob": r"PUT /blobs/(?P<path>\w+)",
    "info": rf"GET {API}(/revision/\w+)?",
    "tree": rf"GET {API}/tree/\w+/?(?P<path>.*)",
    "paths": rf"POST {API}/paths-info/\w+",
    "resolve": rf"(GET|HEAD) {WEB}/resolve/\w+/(?P<path>.+)",
}
WRITES = ("create", "preupload", "commit", "settings", "batch")
LARGE = (".safetensors", ".parquet", ".whl")


class Refusal(Exception):
    """Its arguments are the status, the error code and the message."""


@dataclass
class Repo:
    private: bool
    files: dict = field(default_factory=dict)
    commits: int = 0

    @property
    def sha(self):
        return hashlib.sha1(
            repr({n: oid(n, d) for n, d in self.files.items()}).encode()
        ).hexdigest()

    def entries(self):
        folders = {name.rpartition("/")[0] for name in self.files} - {""}
        return [{"type": "directory", "path": name, "oid": self.sha} for name in folders] + [
            {"type": "file", "path": name, "oid": oid(name, data), "size": len(data)}
            for name, data in self.files.items()
        ]


def oid(name, data):
    if name.endswith(LARGE):
        return hashlib.sha256(data).hexdigest()
    return hashlib.sha1(b"blob %d\0%s" % (len(data), data)).hexdigest()


class LoopbackHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.blobs, self.calls = {}, {}, []
        # By route: an HTTP status to answer with, or "hang up".
        self.faults = {}

    def repo(self, name, kind="model"):
        return self.repos[kind, name]


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def serve(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.reply_headers = {}
        try:
            status, reply = 200, self.route()
        except ConnectionAbortedError:
            return
        except Refusal as refusal:
            status, code, message = refusal.args
            self.reply_headers |= {"X-Error-Code": code, "X-Error-Message": message}
            reply = {"error": message, "url": getattr(self, "repo_url", None)}
        data = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **self.reply_headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else data)

    do_GET = do_HEAD = do_POST = do_PUT = serve

    def route(self):
        request = f"{self.command} {unquote(urlsplit(self.path).path)}"
        found = ((name, re.fullmatch(pattern, request)) for name, pattern in ROUTES.items())
        name, match = next((pair for pair in found if pair[1]), (None, None))
        if not match:
            raise Refusal(404, "", "No such route")
        self.server.calls.append(name)
        if (fault := self.server.faults.get(name)) == "hang up":
            raise ConnectionAbortedError
        if fault:
            raise Refusal(fault, "", "A planned fault")
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if name in WRITES and token != TOKEN:
            if token == READ_TOKEN:
                raise Refusal(403, "", "You have read access only")
            raise Refusal(401, "", "Invalid credentials in Authorization header")
        parts = match.groupdict()
        self.file, self.repo_id = parts.get("path"), parts.get("repo")
        if self.repo_id:
            self.repo = self.server.repos.get((parts["kind"] or "model", self.repo_id))
            if not self.repo or (self.repo.private and token not in (TOKEN, READ_TOKEN)):
                raise Refusal(404, "RepoNotFound", "Repository not found")
        return getattr(self, f"on_{name}")()

    def on_create(self):
        asked = json.loads(self.body)
        kind, name = asked.get("type", "model"), f"{asked['organization'] or USER}/{asked['name']}"
        self.repo_url = f"{self.server.url}/{'' if kind == 'model' else kind + 's/'}{name}"
        if (kind, name) in self.server.repos:
            raise Refusal(409, "", "You already created this repo")
        self.server.repos[kind, name] = Repo(private=asked.get("visibility") == "private")
        return {"url": self.repo_url}

    def on_validate(self):
        return {}

    def on_settings(self):
        self.repo.private = json.loads(self.body)["visibility"] == "private"
        return {}

    def on_preupload(self):
        return {
            "files": [
                {
                    "path": name,
                    "uploadMode": "lfs" if name.endswith(LARGE) else "regular",
                    "shouldIgnore": False,
                    "oid": oid(name, self.repo.files[name]) if name in self.repo.files else None,
                }
                for name in (file["path"] for file in json.loads(self.body)["files"])
            ]
        }

    def on_batch(self):
        objects = json.loads(self.body)["objects"]
        for one in objects:
            if one["oid"] not in self.server.blobs:
                one["actions"] = {"upload": {"href": f"{self.server.url}/blobs/{one['oid']}"}}
        return {"objects": objects}

    def on_blob(self):
        self.server.blobs[self.file] = self.body
        return {}

    def on_commit(self):
        for line in map(json.loads, self.body.splitlines()):
            value = line["value"]
            if line["key"] == "file":
                self.repo.files[value["path"]] = base64.b64decode(value["content"])
            elif line["key"] == "lfsFile":
                self.repo.files[value["path"]] = self.server.blobs[value["oid"]]
            elif line["key"] == "deletedFile":
                del self.repo.files[value["path"]]
        self.repo.commits += 1
        sha = self.repo.sha
        return {"commitUrl": f"{self.server.url}/{self.repo_id}/commit/{sha}", "commitOid": sha}

    def on_info(self):
        siblings = [{"rfilename": name} for name in self.repo.files]
        repo = self.repo
        return {"id": self.repo_id, "sha": repo.sha, "private": repo.private, "siblings": siblings}

    def on_tree(self):
        recursive = "recursive=true" in self.path.lower()
        return [
            entry
            for entry in self.repo.entries()
            if entry["path"].rpartition("/")[0] == self.file
            or (recursive and entry["path"].startswith(self.file))
        ]

    def on_paths(self):
        return [e for e in self.repo.entries() if e["path"] in unquote(self.body.decode())]

    def on_resolve(self):
        self.reply_headers["X-Repo-Commit"] = self.repo.sha
        if self.file not in self.repo.files:
            raise Refusal(404, "EntryNotFound", "Entry not found")
        data = self.repo.files[self.file]
        self.reply_headers["ETag"] = f'"{oid(self.file, data)}"'
        return data
