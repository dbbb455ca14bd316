"""Reads a CodeDiff on stdin, and prints how many lines it adds and removes."""

import json
import sys

files = json.load(sys.stdin.buffer)["files"]
marks = [line[:1] for file in files for line in file.get("hunks", "").split("\n")]
json.dump({"added": marks.count("+"), "removed": marks.count("-")}, sys.stdout)
