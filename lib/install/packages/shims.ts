/** Programs that stand first on a run's PATH, since the real ones would go to an index for what is installed. */

/** Holds each PEP 723 script's interpreter by the script's real path, as JSON. */
export const SCRIPTS_VARIABLE = "EFFECTOR_SCRIPT_PYTHONS";

/** `uv run` starts a script with its prepared packages. Any other command is the real uv's. */
export const UV_RUN = `#!/usr/bin/env python3
import json, os, shutil, sys

TAKES_VALUE = """-p -w --python --with --with-requirements --with-editable --project
    --directory --extra --group --package --env-file --index --default-index""".split()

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

if "run" not in sys.argv[1:4] or skip_options(sys.argv[1:])[0] != "run":
    others = [p for p in os.get_exec_path() if not os.path.exists(p + "/../pyvenv.cfg")]
    start([shutil.which("uv", path=os.pathsep.join(others)) or sys.exit("uv: command not found")] + sys.argv[1:])

command = skip_options(sys.argv[sys.argv.index("run") + 1:]) or ["python3"]
if command[0].endswith(".py") or command[0] in ("-", "-m", "--module"):
    command[:1] = ["python3", "-m" if command[0] == "--module" else command[0]]
pythons = json.loads(os.environ.get("${SCRIPTS_VARIABLE}", "{}"))
for word in command[:2]:
    if os.path.realpath(word) in pythons:
        own = os.path.dirname(pythons[os.path.realpath(word)])
        os.environ["PATH"] = own + os.pathsep + os.environ["PATH"]
start(command)
`;

/** Answers `npm install NAME...` as pip would, where all of them are there. */
export const NPM_INSTALL = `#!/bin/sh
bin=\${0%/*}
all_there() {
  case $1 in install | i | add) shift ;; *) return 1 ;; esac
  found=
  for word; do
    case $word in -*) ;; [!./]*) [ -d "$bin/../$word" ] && found=1 || return 1 ;; *) return 1 ;; esac
  done
  [ "$found" ]
}
all_there "$@" && exec echo "already installed"
IFS=:
for folder in $PATH; do
  [ "$folder/npm" -ef "$0" ] || [ ! -x "$folder/npm" ] || exec "$folder/npm" "$@"
done
echo "npm: command not found" >&2
exit 127
`;
