"""Runs one SQL query over CSV files."""

import argparse
import csv
import sqlite3
import sys
from pathlib import Path


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def load(database, path):
    # Spreadsheets often start a file with a byte order mark.
    with path.open(newline="", encoding="utf-8-sig") as file:
        rows = filter(None, csv.reader(file))
        header = next(rows, [])
        table = quoted(path.stem)
        columns = ", ".join(f"{quoted(name)} numeric" for name in header)
        database.execute(f"create table {table} ({columns})")
        places = ", ".join("?" * len(header))
        database.executemany(f"insert into {table} values ({places})", rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("query")
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--out", type=Path, help="save the result to this file")
    args = parser.parse_args()

    database = sqlite3.connect(":memory:")
    for path in args.files:
        load(database, path)
    result = database.execute(args.query)
    with args.out.open("w", encoding="utf-8") if args.out else sys.stdout as out:
        writer = csv.writer(out, lineterminator="\n")
        writer.writerow(column[0] for column in result.description or [])
        writer.writerows(result)


if __name__ == "__main__":
    try:
        main()
    except (OSError, UnicodeError, csv.Error, sqlite3.Error) as error:
        sys.exit(f"query.py: {error}")
