/** Programs that stand first on a run's PATH, since the real ones would go to an index for what is installed. */

/** Holds each PEP 723 script's interpreter by the script's real path, as JSON. */
export const SCRIPTS_VARIABLE = "EFFECTOR_SCRIPT_PYTHONS";

/** `uv run`, `uvx` and `uv pip install` use the prepared packages. Any other command is the real uv's. */
export const UV_SHIM = `#!/usr/bin/env python3
import importlib.metadata, json, os, re, shutil, sys

TAKES_VALUE = """-p -w --python --with --with-requirements --with-editable --project
    --from --directory --extra --group --package --env-file --index --default-index""".split()

def start(command):
    program = shutil.which(command[0]) or sys.exit("uv: %s: command not found" % command[0])
    os.execv(program, [program] + command[1:])

def skip_options(args):
    while args and args[0].startswith("-") and args[0] not in ("-", "-m", "--module"):
        option, equals, value = args.pop(0).partition("=")
        if option in TAKES_VALUE and not equals:
            value = args.pop(0)
        if option == "--directory":
            os.chdir(value)
        if option in ("-s", "--script"):
            args.insert(0, "python3")
    return args

def name_of(requirement):
    return re.split("[@=<>~!;[]", requirement)[0]

def requirements_in(words):
    while words:
        word = words.pop(0)
        if word in ("-r", "--requirement", "--requirements"):
            yield from re.findall(r"(?m)^[A-Za-z0-9][^#\\s]*", open(words.pop(0)).read())
        elif word in TAKES_VALUE:
            words.pop(0)
        elif not word.startswith("-"):
            yield word

given = (["tool", "run"] if sys.argv[0].endswith("uvx") else []) + sys.argv[1:]
words = skip_options(given[:])
if words[:2] == ["tool", "run"]:
    tool = skip_options(words[2:])
    if tool and shutil.which(name_of(tool[0])):
        start([name_of(tool[0])] + tool[1:])
if words[:2] == ["pip", "install"]:
    names = map(name_of, requirements_in(words[2:]))
    found = [next(iter(importlib.metadata.distributions(name=name)), None) for name in names]
    if found and all(found):
        versions = ", ".join(one.metadata["Name"] + " " + one.version for one in found)
        sys.exit(print("already installed:", versions, file=sys.stderr))
if words[:1] != ["run"]:
    others = [p for p in os.get_exec_path() if p != os.path.dirname(sys.argv[0])]
    start([shutil.which("uv", path=os.pathsep.join(others)) or sys.exit("uv: command not found")] + given)

command = skip_options(words[1:]) or ["python3"]
if command[0].endswith(".py") or command[0] in ("-", "-m", "--module"):
    command[:1] = ["python3", "-m" if command[0] == "--module" else command[0]]
pythons = json.loads(os.environ.get("${SCRIPTS_VARIABLE}", "{}"))
for word in command[:2]:
    if os.path.realpath(word) in pythons:
        own = os.path.dirname(pythons[os.path.realpath(word)])
        os.environ["PATH"] = own + os.pathsep + os.environ["PATH"]
start(command)
`;

/** `npm install NAME...` and `npx NAME@VERSION` use the prepared packages. Any other command is the real program's. */
export const NPM_SHIM = `#!/bin/sh
bin=\${0%/*} self=\${0##*/}
all_there() {
  case $1 in install | i | add) shift ;; *) return 1 ;; esac
  found=
  for word; do
    case $word in -*) ;; [!./]*) [ -d "$bin/../$word" ] && found=1 || return 1 ;; *) return 1 ;; esac
  done
  [ "$found" ]
}
if [ "$self" = npx ]; then
  case $1 in -y | --yes) shift ;; esac
  tool=$bin/\${1%@*}
  [ -f "$tool" ] && shift && exec "$tool" "$@"
else
  all_there "$@" && exec echo "already installed"
fi
IFS=:
for folder in $PATH; do
  [ "$folder/$self" -ef "$0" ] || [ ! -x "$folder/$self" ] || exec "$folder/$self" "$@"
done
echo "$self: command not found" >&2
exit 127
`;
