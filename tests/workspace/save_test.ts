import assert from "node:assert/strict";
import { existsSync, readdirSync, truncateSync } from "node:fs";
import { sandboxTest, withScripts } from "../support/scripts.ts";
import { pathsOf, shell, site } from "./support.ts";

sandboxTest(
  "a folder brings new files, and only a named file replaces one or has a dot-name",
  async () => {
    using dir = site(shell("a"), {
      "repo/out/old.txt": "old",
      "repo/out/same.txt": "same",
    });
    await using server = await dir.serve();
    const files = {
      "out/new.txt": "new",
      "out/old.txt": "replaced",
      "out/same.txt": "same",
      "out/.husky/pre-commit": "hook",
    };
    await server.call("effector_script", { files });
    const first = await server.save(["out"]);
    assert.deepEqual(first.saved, [{
      path: "out/new.txt",
      bytes: 3,
      replaced: false,
    }]);
    assert.deepEqual([pathsOf(first.left), first.unchanged], [[
      "out/.husky/pre-commit",
      "out/old.txt",
    ], 1]);
    assert.deepEqual([
      dir.read("repo/out/old.txt"),
      existsSync(dir.at("repo/out/.husky")),
    ], ["old", false]);

    await server.save(["out", "out/old.txt", "out/.husky/pre-commit"]);
    assert.deepEqual([
      dir.read("repo/out/old.txt"),
      dir.read("repo/out/.husky/pre-commit"),
    ], ["replaced", "hook"]);
    assert.deepEqual(
      pathsOf((await server.save(["out/new.txt"], "docs")).saved),
      ["docs/out/new.txt"],
    );
    for (const top of [".", "/workspace", "out/.."]) {
      assert.match((await server.save([top])).error, /cannot be saved/);
    }
    assert.match(
      (await server.save(["out/new.txt"], "..")).error,
      /not a folder of a project/,
    );
  },
);

sandboxTest(
  "nothing is written in a .git, over a closed file, into a skill or through a link",
  async () => {
    using dir = site(shell("a", {}, "repo/skills"), {
      "repo/own/serve.toml": "",
      "elsewhere/x": "kept",
    });
    await dir.commitAll();
    dir.write({
      "repo/.env": "secret",
      "repo/linked": { link: "../elsewhere" },
      "repo/alias": { link: "../elsewhere/x" },
    });
    await using server = await dir.serve(withScripts(
      dir.at("repo/skills"),
      `--project=${dir.at("repo")}`,
      `--config=${dir.at("repo/own/serve.toml")}`,
    ));
    const before = readdirSync(dir.at("repo"), { recursive: true });
    const paths = [
      ".git/hooks/x",
      "deep/.GIT/config",
      ".env",
      "own/serve.toml",
      "own/effector.lock",
      "skills/a/sh.sh",
      "skills/a/new",
      "linked/y",
      "alias",
    ];
    for (const path of paths) {
      await server.call("effector_script", {
        files: { [path]: "written", fine: "" },
      });
      assert.match(
        (await server.save(["fine", path])).error,
        /cannot be saved/,
        path,
      );
    }
    await server.sh("a", `ln -s ${dir.at("elsewhere/x")} link; mkfifo pipe`);
    for (const path of ["link", "pipe"]) {
      assert.match((await server.save([path])).error, /cannot be saved/);
    }
    assert.deepEqual(readdirSync(dir.at("repo"), { recursive: true }), before);
    assert.deepEqual([dir.read("repo/.env"), dir.read("elsewhere/x")], [
      "secret",
      "kept",
    ]);
  },
  "git",
);

sandboxTest(
  "an input goes back where it came from, unless the user has changed it since",
  async () => {
    using dir = site(shell("a"), {
      "downloads/d.txt": "d",
      "store/shared": "shared",
    });
    Deno.linkSync(dir.at("store/shared"), dir.at("repo/hard"));
    await using server = await dir.serve(
      dir.launch("--project=.", `--project=${dir.at("downloads")}`),
    );
    const change = (...inputs: string[]) =>
      server.sh("a", "for file in *; do printf + >> $file; done", { inputs });
    await change("README.md", "hard", dir.at("downloads/d.txt"));
    assert.deepEqual(pathsOf((await server.save(["d.txt", "hard"])).saved), [
      dir.at("downloads/d.txt"),
      "hard",
    ]);
    assert.deepEqual(
      ["downloads/d.txt", "repo/d.txt", "store/shared"].map(dir.read),
      ["d+", undefined, "shared"],
    );

    await change();
    dir.write({ "repo/README.md": "user's" });
    assert.match(
      (await server.save(["d.txt", "README.md"])).error,
      /"README.md".*user has changed it/,
    );
    assert.deepEqual(["downloads/d.txt", "repo/README.md"].map(dir.read), [
      "d+",
      "user's",
    ]);
    await server.save(["d.txt"]);
    assert.equal(dir.read("downloads/d.txt"), "d++");
  },
);

sandboxTest(
  "undo takes back one save after another, and leaves what was edited since",
  async () => {
    using dir = site(shell("a"), { "repo/run.sh": "first", "other/x": "" });
    Deno.chmodSync(dir.at("repo/run.sh"), 0o755);
    await using server = await dir.serve();
    async function save(files: Record<string, string>) {
      await server.call("effector_script", { files });
      await server.save(Object.keys(files));
    }
    await save({ "run.sh": "second", "README.md": "saved" });
    await save({ "run.sh": "third", "new/deep/file": "new" });
    dir.write({ "repo/README.md": "user's" });
    assert.match(
      (await dir.cli("undo", "--list")).stdout,
      /replaced run.sh\n.*added new\/deep\/file\n[^]*replaced README.md/,
    );
    assert.equal(
      (await dir.cli("undo", `--project=${dir.at("other")}`)).code,
      1,
    );

    assert.equal((await dir.cli("undo")).code, 0);
    assert.deepEqual(
      [dir.read("repo/run.sh"), existsSync(dir.at("repo/new"))],
      ["second", false],
    );
    const { code, stdout } = await dir.cli("undo");
    const [, old] = /Left README.md, which was edited since.* is in (.*)\./
      .exec(stdout)!;
    assert.deepEqual([
      code,
      dir.read("repo/run.sh"),
      dir.read("repo/README.md"),
      Deno.readTextFileSync(old),
    ], [1, "first", "user's", "readme"]);
    assert.equal(Deno.statSync(dir.at("repo/run.sh")).mode! & 0o777, 0o755);
    assert.match((await dir.cli("undo")).stdout, /no save/);
  },
);

sandboxTest(
  "limit: a save whose old versions do not fit is refused, and so are too large inputs",
  async () => {
    using dir = site(shell("a"), { "repo/big": "", "repo/huge": "" });
    truncateSync(dir.at("repo/big"), 256 * 2 ** 20 + 1);
    truncateSync(dir.at("repo/huge"), 2 ** 31 + 1);
    await using server = await dir.serve();
    await server.call("effector_script", { files: { big: "small" } });
    assert.match((await server.save(["big"])).error, /limit of 256 MiB/);
    assert.ok(Deno.statSync(dir.at("repo/big")).size > 5);
    assert.match(
      (await server.sh("a", "true", { inputs: ["huge"] })).error,
      /limit of 2 GiB/,
    );
  },
);

sandboxTest(
  "inputs takes project/PATH, and a save that cannot do what was meant says how",
  async () => {
    using at = site(shell("a"));
    await using server = await at.serve();
    await server.sh("a", "echo more >> README.md; touch /tmp/plot.png", {
      inputs: ["project/README.md"],
    });
    assert.match(
      (await server.save(["README.md"], "docs/new.md")).error,
      /rename it in the workspace/,
    );
    assert.match(
      (await server.save(["/tmp/plot.png"])).error,
      /A script can copy it there/,
    );
    await server.save(["README.md"]);
    assert.equal(at.read("repo/README.md"), "readmemore\n");
  },
);
