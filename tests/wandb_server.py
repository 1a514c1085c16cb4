"""As much of a W&B server as the real client needs for a run, on loopback. It keeps all that it is sent."""

import gzip
import json
import re
from contextlib import contextmanager
from types import SimpleNamespace

from tests.servers import JsonHandler, serving


def _answer(operation, variables, url):
    project = {"name": "knowsweep", "entity": {"name": "lab"}}
    artifact = {"id": "artifact", "state": "PENDING", "artifactSequence": {"latestArtifact": None}}
    match operation:
        case "UpsertBucket":
            run = {"id": variables.get("name"), "name": variables.get("name"), "project": project}
            return {"upsertBucket": {"bucket": run | {"displayName": variables.get("displayName")}}}
        case "CreateRunFiles":
            files = [{"name": name, "uploadUrl": f"{url}/files/{name}"} for name in variables["files"]]
            return {"createRunFiles": {"runID": "run", "uploadHeaders": [], "files": files}}
        case "CreateArtifact":
            return {"createArtifact": {"artifact": artifact}}
        case "CreateArtifactManifest":
            file = {"uploadUrl": f"{url}/manifest", "uploadHeaders": []}
            return {"createArtifactManifest": {"artifactManifest": {"id": "manifest", "file": file}}}
        case "CreateArtifactFiles":
            nodes = [
                {"uploadUrl": f"{url}/artifacts/{each['name']}", "uploadHeaders": [], "artifact": artifact}
                for each in variables["input"]["artifactFiles"]
            ]
            return {"createArtifactFiles": {"files": {"edges": [{"node": node} for node in nodes]}}}
        case "CommitArtifact":
            return {"commitArtifact": {"artifact": artifact}}
    return {
        "viewer": {"id": "user", "entity": "lab", "username": "lab", "flags": "{}"},
        "model": {"bucket": None},
        "project": None,
    }


@contextmanager
def wandb_server():
    seen = SimpleNamespace(operations=[], uploads={}, everything=[])

    class Handler(JsonHandler):
        def do_POST(self):
            body, reply = self._body(), {}
            if self.path == "/graphql":
                request = json.loads(body)
                operation = re.search(r"(?:query|mutation) (\w+)", request["query"])[1]
                seen.operations.append((operation, variables := request.get("variables") or {}))
                reply = {"data": _answer(operation, variables, seen.url)}
            self.reply(200, {}, reply)

        def do_PUT(self):
            seen.uploads[self.path] = self._body()
            self.reply(200, {}, {})

        def _body(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            seen.everything.append(
                gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body
            )
            return seen.everything[-1]

    with serving(Handler) as seen.url:
        yield seen
