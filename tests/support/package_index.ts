import { createHash } from "node:crypto";
import { run } from "./processes.ts";

/** Packs the files on stdin, and prints the archive as Base64. */
const PACK = `
import base64, io, json, sys, tarfile, zipfile
files, out = json.load(sys.stdin), io.BytesIO()
if sys.argv[1] == "zip":
    with zipfile.ZipFile(out, "w") as archive:
        for name, text in files.items(): archive.writestr(name, text)
else:
    with tarfile.open(fileobj=out, mode="w:gz") as archive:
        for name, text in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(text.encode())
            archive.addfile(info, io.BytesIO(text.encode()))
print(base64.b64encode(out.getvalue()).decode())`;

async function pack(kind: string, files: Record<string, string>) {
  const launch = { command: "python3", args: ["-c", PACK, kind], env: {} };
  const { stdout } = await run(launch, JSON.stringify(files));
  return Uint8Array.fromBase64(stdout.trim());
}

const digest = (kind: string, bytes: Uint8Array, as: "hex" | "base64") =>
  createHash(kind).update(bytes).digest(as);

/**
 * A Python index and an npm registry on loopback. Each package has one module of
 * its name, with its `version`. Declare it with `await using`.
 */
export function packageIndex() {
  const bodies = new Map<string, Uint8Array<ArrayBuffer> | string>();
  const listings = new Map<string, object[]>();
  const releases = new Map<string, Record<string, object>>();
  const asked: string[] = [];
  let login: string | undefined;
  let gate: PromiseWithResolvers<void> | undefined;
  const server = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {} },
    async (request) => {
      const path = decodeURIComponent(new URL(request.url).pathname);
      const [, kind, name] = path.split("/");
      asked.push(path);
      await gate?.promise;
      if (
        login && request.headers.get("authorization") !== `Basic ${btoa(login)}`
      ) {
        return new Response(null, { status: 401 });
      }
      const headers = { "cache-control": "no-store" };
      if (kind === "simple" && listings.has(name)) {
        const type = "application/vnd.pypi.simple.v1+json";
        return Response.json(
          { meta: { "api-version": "1.1" }, name, files: listings.get(name) },
          { headers: { ...headers, "content-type": type } },
        );
      }
      const versions = kind === "npm" && releases.get(name);
      if (versions) {
        const tags = { latest: Object.keys(versions).at(-1) };
        return Response.json({ name, versions, "dist-tags": tags }, {
          headers,
        });
      }
      const body = bodies.get(path);
      return new Response(body, { status: body ? 200 : 404 });
    },
  );
  const url = `http://127.0.0.1:${server.addr.port}`;

  function list(name: string, filename: string, bytes, more = {}) {
    bodies.set(`/files/${filename}`, bytes);
    const sha256 = digest("sha256", bytes, "hex");
    listings.getOrInsert(name, []).push({
      ...{ filename, url: `${url}/files/${filename}`, hashes: { sha256 } },
      ...{ size: bytes.length, ...more },
    });
    return sha256;
  }

  return {
    url,
    asked,
    /** What points uv and npm here, with caches in a folder. */
    env: (folder: string) => ({
      XDG_CACHE_HOME: folder,
      UV_CACHE_DIR: `${folder}/uv`,
      UV_DEFAULT_INDEX: `${
        login ? url.replace("//", `//${login}@`) : url
      }/simple`,
      npm_config_cache: `${folder}/npm`,
      npm_config_registry: `${url}/npm/`,
    }),
    requireLogin: () => void (login = "user:password"),
    /** Answers nothing until the function that it gives is called. */
    hold: () => (gate = Promise.withResolvers<void>()).resolve,
    /** Gives the wheel's hash. `size` is what the index claims. */
    async wheel(
      name: string,
      version: string,
      { requires = [], files = {}, size } = {},
    ) {
      const info = `${name}-${version}.dist-info`;
      const metadata = [
        `Metadata-Version: 2.1\nName: ${name}\nVersion: ${version}`,
        ...requires.map((one) => `Requires-Dist: ${one}`),
      ].join("\n");
      const bytes = await pack("zip", {
        [`${name}/__init__.py`]:
          `version = "${version}"\ndef main(): print(version)`,
        [`${info}/METADATA`]: metadata,
        [`${info}/WHEEL`]:
          "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any",
        [`${info}/entry_points.txt`]:
          `[console_scripts]\n${name}-version = ${name}:main`,
        [`${info}/RECORD`]: "",
        ...files,
      });
      const filename = `${name}-${version}-py3-none-any.whl`;
      bodies.set(`/files/${filename}.metadata`, metadata);
      return list(name, filename, bytes, {
        "core-metadata": true,
        ...size && { size },
      });
    },
    /** A release with no wheel, whose build would run `code`. */
    async source(name: string, version: string, code = "", requires = []) {
      const top = `${name}-${version}`;
      const bytes = await pack("tar", {
        [`${top}/backend.py`]: code,
        [`${top}/pyproject.toml`]: `[build-system]\nrequires = ${
          JSON.stringify(requires)
        }\nbuild-backend = 'backend'\nbackend-path = ['.']`,
      });
      return list(name, `${top}.tar.gz`, bytes);
    },
    async npm(name: string, version: string, fields = {}) {
      const manifest = { name, version, ...fields };
      const needed = Object.keys(fields.dependencies ?? {}).map((one) =>
        `require("${one}").version`
      );
      const bytes = await pack("tar", {
        "package/package.json": JSON.stringify(manifest),
        "package/cli.sh": `#!/bin/sh\necho ${name}`,
        "package/index.js":
          `exports.version = ["${version}", ${needed}].join("/");`,
      });
      const path = `/files/${name}-${version}.tgz`;
      bodies.set(path, bytes);
      const integrity = `sha512-${digest("sha512", bytes, "base64")}`;
      releases.getOrInsert(name, {})[version] = {
        ...manifest,
        dist: { tarball: url + path, integrity },
      };
    },
    [Symbol.asyncDispose]() {
      gate?.resolve();
      return server.shutdown();
    },
  };
}
